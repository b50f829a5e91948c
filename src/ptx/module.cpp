#include "ptx/module.hpp"

#include "cupola/support/error.hpp"
#include "cupola/support/text.hpp"

namespace cupola::ptx {
namespace {

[[noreturn]] void refuse_cut_off() { throw ValueError("it is cut off: its last declaration does not end"); }

/// Reads from after "(" to ")".
std::vector<Parameter> read_parameters(Tokens& tokens) {
  std::vector<Parameter> parameters;
  Parameter parameter;
  std::string suffix;
  std::string_view alignment;
  for (;;) {
    const std::string_view token = tokens.next();
    if (token.empty()) throw ValueError("it is cut off inside a kernel's parameters");
    if (token == "," || token == ")") {
      if (!parameter.type.empty()) parameters.push_back({parameter.name, parameter.type + suffix});
      if (token == ")") return parameters;
      parameter = {};
      suffix.clear();
      alignment = {};
    } else if (token == ".ptr") {
      suffix = token;
    } else if (token == "[") {
      const std::string_view size = is_number(tokens.peek()) ? tokens.next() : "";
      suffix = concat("[", size, "]", alignment.empty() || alignment == size ? "" : concat(".align", alignment));
    } else if (token == ".align") {
      alignment = tokens.next();
    } else if (is_name(token)) {
      parameter.name = token;
    } else if (parameter.type.empty() && token[0] == '.' && token != ".param" && token != ".reg") {
      parameter.type = token.substr(1);
    }
  }
}

/// Reads from after an opening bracket to the one that closes it.
void skip_brackets(Tokens& tokens, char open, char close) {
  for (std::size_t depth = 1; depth > 0;) {
    const std::string_view token = tokens.next();
    if (token.empty()) refuse_cut_off();
    if (token[0] == open) ++depth;
    if (token[0] == close) --depth;
  }
}

/// Reads from after ".entry" or ".func". Returns whether the function has a body.
bool read_function(Tokens& tokens, Function& function) {
  for (std::string_view token; !(token = tokens.next()).empty();) {
    if (token == ";") return false;
    if (token == "{") {
      function.body = tokens;
      skip_brackets(tokens, '{', '}');
      return true;
    }
    if (token == ".pragma") {
      while (!token.empty() && token != ";") token = tokens.next();
    } else if (token == ".attribute") {
      tokens.next();
      skip_brackets(tokens, '(', ')');
    } else if (token == "(") {
      (function.name.empty() ? function.results : function.parameters) = read_parameters(tokens);
    } else if (function.name.empty() && is_name(token)) {
      function.name = token;
    }
  }
  refuse_cut_off();
}

/// Reads from after the state space, and returns the first name.
std::string_view read_variable(Tokens& tokens) {
  std::string_view name;
  for (std::string_view token; (token = tokens.next()) != ";";) {
    if (token.empty()) refuse_cut_off();
    if (name.empty() && is_name(token)) name = token;
  }
  return name;
}

}  // namespace

Module read_module(std::string_view text) {
  Module module;
  Tokens tokens(text);
  bool has_version = false;
  std::string_view linkage;
  for (std::string_view token; !(token = tokens.next()).empty();) {
    if (token == ".version") {
      has_version = true;
    } else if (token == ".target") {
      if (const std::string_view target = tokens.next(); module.target.empty()) module.target = target;
    } else if (token == "{") {
      skip_brackets(tokens, '{', '}');
    } else if (token == ".visible" || token == ".weak" || token == ".extern") {
      linkage = token;
    } else if (token == ".entry" || token == ".func") {
      Function function{.is_kernel = token == ".entry", .is_weak = linkage == ".weak"};
      if (read_function(tokens, function)) {
        if (linkage == ".visible") module.definitions.push_back(function.name);
        module.functions.push_back(std::move(function));
      }
      linkage = {};
    } else if (token == ".global" || token == ".const" || token == ".shared") {
      const std::string_view name = read_variable(tokens);
      if (linkage == ".visible") module.definitions.push_back(name);
      if (token != ".shared") module.variables.push_back(name);
      linkage = {};
    } else if (token == ";") {
      linkage = {};
    }
  }
  if (!has_version || module.target.empty()) {
    throw ValueError("it lacks the .version and .target lines that PTX starts with");
  }
  if (!linkage.empty()) refuse_cut_off();
  return module;
}

}  // namespace cupola::ptx
