// Prepares the parameters that are more than one number.
#include <algorithm>

#include "call.hpp"

namespace cupola::bindings {
namespace {

constinit const Type kWordType{.kind = Kind::integer, .size = 8, .alignment = 8};

void require(std::size_t has, std::size_t needs, const char* unit) {
  if (has >= needs) return;
  refuse_size("holds " + std::to_string(has) + " " + unit + ", and the call needs " + std::to_string(needs));
}

/// The bytes from the start of the first row to the end of the last.
std::size_t pitched_size(std::size_t width, std::size_t rows, std::size_t pitch) {
  std::size_t size = 0;
  if (!width || !rows) return 0;
  const bool overflow = __builtin_mul_overflow(rows - 1, pitch, &size) || __builtin_add_overflow(size, width, &size);
  return overflow ? std::numeric_limits<std::size_t>::max() : size;
}

}  // namespace

const Field& variant_case(const Type& variant, Word attribute) {
  for (const Field& field : variant.fields) {
    if (field.offset == attribute) return field;
  }
  throw ArgumentError{PyExc_TypeError,
                      std::string("has no known type for the ") + variant.name + " " + std::to_string(attribute)};
}

void Call::prepare_unusual(const Param& param, PyObject* input) {
  const Type& type = *param.type;
  Word& word = words_[param.slot];
  Slot& slot = slots_[param.slot];
  slot = {};
  word = 0;
  switch (param.role) {
    case Role::value:
      if (type.kind == Kind::record) {
        word = address_of(to_record(type, input).data);
      } else if (type.kind == Kind::kernel_params) {
        word = pack_kernel_params(input, scratch_);
      } else if (param.has(kRaw) && PyLong_Check(input)) {
        word = to_word(kAddress, input);
      } else if (type.has(kUnicode) && !PyUnicode_Check(input)) {
        refuse_type(input, "a str");
      } else if (input != Py_None || !param.has(kOptional)) {
        store(type, reinterpret_cast<std::byte*>(&word), input, scratch_);
      }
      break;
    case Role::constant: word = slot.cell = param.constant; break;
    case Role::pointer: word = pointer_to_input(param, input); break;
    case Role::buffer: word = buffer(param, input); break;
    case Role::array_in: word = array_in(param, input); break;
    case Role::array_out:
    case Role::record_out:
    case Role::text_out: allocate_output(param, length(param)); break;
    case Role::lent: word = address_of(&slot.cell); break;
    case Role::variant: word = variant(param, input); break;
    case Role::variants_out: word = variants_out(param); break;
    case Role::options: word = options(param, input); break;
    case Role::field:
      word = words_[param.key] + param.constant;
      if (input) store(type, pointer_to(word), input, scratch_);
      break;
    case Role::cell:
    case Role::returned: break;
  }
}

std::size_t Call::length(const Param& param) {
  if (const Function* sizer = param.sizer) {
    // It takes our first argument, if any, and a place for the size. If it fails, so will the call itself.
    Word size = 0, words[] = {words_[0], 0};
    words[sizer->arity - 1] = address_of(&size);
    return static_cast<int>(sizer->invoke(resolve(module_, *sizer), words)) == 0 ? size : 0;
  }
  const Word stated = param.length >= 0 ? slots_[param.length].cell : 0;
  return param.constant < 0 && stated < static_cast<Word>(-param.constant) ? 0 : stated + param.constant;
}

void Call::allocate_output(const Param& param, std::size_t count) {
  const Type& type = *param.type;
  Slot& slot = slots_[param.slot];
  const bool record = param.role == Role::record_out;
  // A struct's count is of the bytes that it needs, where it ends in an array of no fixed length.
  Ref output = new_storage(type, record ? count / type.size + 1 : count);
  // A result that will keep the scratch alive must not be in it.
  slot.object = param.has(kKept) ? (keeper_ = std::move(output)).get() : scratch_.keep(std::move(output));
  slot.count = count;
  Storage& storage = *as_storage(slot.object);
  if (record) storage.count = 1;
  if (record && param.length >= 0) slot.count = slots_[param.length].cell = std::max<std::size_t>(count, type.size);
  // cuda-bindings gives the whole buffer, with spaces after the text's NUL.
  if (param.role == Role::text_out && !type.has(kUnicode)) std::memset(storage.data, ' ', count);
  words_[param.slot] = count || record ? address_of(storage.data) : 0;
}

Word Call::pointer_to_input(const Param& param, PyObject* input) {
  const Type& type = *param.type;
  slots_[param.slot].object = input;
  if (input == Py_None) return 0;
  if (param.has(kRaw) && PyLong_Check(input)) return to_word(kAddress, input);
  if (type.kind == Kind::record) {
    Storage& record = to_record(type, input);
    check_lists(record);
    return address_of(record.data);
  }
  const Handle* handle = as_handle(input);
  if (!handle || handle->type->size != type.size) refuse_type(input, std::string("a ") + type.name);
  to_word(type, input);  // Refuses one of another family.
  return address_of(handle->data);
}

Word Call::buffer(const Param& param, PyObject* input) {
  if (input == Py_None && param.has(kStrict)) refuse_type(input, "a buffer or an address", "BufferTypeError");
  const Memory memory = to_memory(input, scratch_);
  if (memory.size == Memory().size) return memory.address;
  const bool written = param.has(kWritten), is_bytes = PyBytes_Check(input);
  if (written && memory.readonly && param.has(kStrict)) refuse_type(input, "a writable buffer", "BufferTypeError");
  std::size_t needs = 0;
  if (param.has(kPerPart)) {
    const Word whole = slots_[param.length].cell, part = std::max<Word>(slots_[param.key].cell, 1);
    needs = pitched_size(param.constant, whole / part + (whole % part != 0), param.constant);
  } else {
    needs =
        param.key >= 0 ? pitched_size(length(param), slots_[param.key].cell, slots_[param.extra].cell) : length(param);
  }
  // A bytes object has a NUL after its end, which a length may count.
  if (written || !is_bytes || needs != memory.size + 1) require(memory.size, needs, "bytes");
  // Programs pass `b" " * size` to be filled. All of Python shares the objects of size 1, so those must not be.
  if (written && is_bytes && memory.size == 1)
    return address_of(std::memcpy(scratch_.allocate(kByte, 2), pointer_to(memory.address), 1));
  return memory.address;
}

Word Call::array_in(const Param& param, PyObject* input) {
  const Type& element = *param.type;
  const std::size_t needs = length(param);
  if (param.has(kRaw) && PyLong_Check(input)) {
    const Word address = to_word(kAddress, input);
    if (!address) require(0, needs, "elements");
    return address;
  }
  const Storage* storage = element.kind == Kind::record ? as_storage(input) : nullptr;
  if (const Handle* handle = element.kind == Kind::handle ? as_handle(input) : nullptr; handle || storage) {
    // One object stands for an array that starts with it. Only a view of the caller's own memory may go on further.
    const bool foreign = handle ? !handle->owner && handle->data != reinterpret_cast<const std::byte*>(&handle->word)
                                : !storage->owner && !storage->memory;
    if (!foreign) require(storage ? storage->count : 1, needs, "elements");
    const Word address = pointer_to_input(param, input);
    slots_[param.slot].object = nullptr;
    return address;
  }
  const Ref items = input == Py_None ? Ref(PyTuple_New(0)) : to_items(input);
  const std::size_t count = PyTuple_GET_SIZE(items.get());
  if (count || !param.has(kOptional)) require(count, needs, "elements");
  if (!count) return 0;
  std::byte* data = scratch_.allocate(element, count);
  store_items(element, data, items, scratch_);
  slots_[param.slot].object = scratch_.keep(items);
  return address_of(data);
}

Word Call::variant(const Param& param, PyObject* input) {
  Slot& slot = slots_[param.slot];
  const Type& type = *variant_case(*param.type, slots_[param.key].cell).type;
  slot.type = &type;
  slot.count = length(param);
  // The spare word lets a library treat a bool as an int, and ends any text.
  std::byte* data = scratch_.allocate(kByte, std::max<std::size_t>(slot.count, type.size + sizeof(Word)));
  if (input) store(type, data, input, scratch_);
  if (param.extra >= 0) {
    slots_[param.extra].cell =
        input && type.kind == Kind::text ? std::strlen(reinterpret_cast<char*>(data)) : type.size;
  }
  return address_of(data);
}

Word Call::variants_out(const Param& param) {
  const std::size_t count = slots_[param.slot].count = length(param);
  const auto* attributes = reinterpret_cast<const unsigned*>(words_[param.key]);
  const auto* sizes = param.extra >= 0 ? reinterpret_cast<const std::size_t*>(words_[param.extra]) : nullptr;
  auto* values = reinterpret_cast<Word*>(scratch_.allocate(kWordType, count));
  for (std::size_t index = 0; index < count; ++index) {
    const std::size_t size = variant_case(*param.type, attributes[index]).type->size;
    values[index] = address_of(scratch_.allocate(kByte, std::max({size, sizes ? sizes[index] : 0, sizeof(Word)})));
  }
  return count ? address_of(values) : 0;
}

Word Call::options(const Param& param, PyObject* input) {
  const std::size_t count = length(param);
  const Ref items = input == Py_None ? Ref(PyTuple_New(0)) : to_items(input);
  require(PyTuple_GET_SIZE(items.get()), count, "elements");
  const std::span keys(reinterpret_cast<const unsigned*>(words_[param.key]), count);
  auto* values = reinterpret_cast<Word*>(scratch_.allocate(kWordType, count));
  for (std::size_t index = 0; index < count; ++index) {
    const Field& option = variant_case(*param.type, keys[index]);
    PyObject* value = PyTuple_GET_ITEM(items.get(), index);
    try {
      store(*option.type, reinterpret_cast<std::byte*>(values + index), value, scratch_);
      // A log buffer must be as large as the option for its size says.
      const auto size = option.count() ? std::ranges::find(keys, option.count()->offset) : keys.end();
      if (size == keys.end()) continue;
      const Word stated = to_word(kWordType, PyTuple_GET_ITEM(items.get(), size - keys.begin()));
      require(to_memory(value, scratch_).size, stated, "bytes");
    } catch (ArgumentError& error) {
      error.problem = std::string("for ") + option.name + " " + error.problem;
      throw;
    }
  }
  return count ? address_of(values) : 0;
}

}  // namespace cupola::bindings
