#include "support/demangle.hpp"

#include "cupola/support/text.hpp"
#include "testing.hpp"

namespace cupola {
namespace {

TEST(Demangle, SpellsTypesAsTheLibraryDoes) {
  for (const char* symbol : {
           "_Z1kv",
           "_Z1kIJRfiEEvDpOT_",
           "_Z5saxpyIfEvT_PKS0_PS0_m",
           "_ZN2ns2v24fillEPVKfRK6__halfy",
           "_Z1kIJfiEEvPiDpPKT_",
           "_Z1kIJEEvPiDpT_",
           "_Z1kILi128ELb1ELln3EL4Mode2EEvPA4_A3_KfPFfS2_iE",
           "_Z1kIN4cute5tupleIJNS0_1CILi1EEES3_EEEEvT_NS5_6ParamsES4_",
           "_Z1kPN4cuda3std3__47complexIfEESt4pairIS3_S4_EM1Ai",
           "_ZN12_GLOBAL__N_11kEPNS_1AE",
           "_Z1kIZ4mainEUliE_EvT_Pf",
           "_Z1kI3BoxEvT_IfEPS2_",
           "_Z1kIXadL_Z1fiEEEvPf",
       }) {
    const std::string expected = demangle(symbol);
    ASSERT_NE(expected, symbol);
    const std::string found = demangle_long(symbol).value_or("");
    // An expression is only sketched.
    const std::size_t from = expected.find("<&") == std::string::npos ? 0 : expected.rfind('>');
    EXPECT_THAT(found, testing::EndsWith(expected.substr(from))) << symbol;
  }
}

TEST(Demangle, BindsAParameterInTheTemplateThatUsesIt) {
  EXPECT_EQ(demangle_long("_Z1kIZ3runIfEvT_E1AEvS1_"), "void k<run<float>(float)::A>(run<float>(float)::A)");
}

TEST(Demangle, ReadsPastExpressions) {
  EXPECT_EQ(demangle_long("_Z1kIfLi4EEN2ns9enable_ifIXaagtT0_Li0Esr6traitsIT_E5valueEvE4typeEPKS3_i"),
            "void k<float, 4>(float const*, int)");
}

TEST(Demangle, TakesSymbolsOfAnyUsualLength) {
  const std::string tag(3000, 'T');
  EXPECT_EQ(demangle(concat("_Z4copyI3000", tag, "EvPKfPT_")),
            concat("void copy<", tag, ">(float const*, ", tag, "*)"));
}

TEST(Demangle, GivesUpOnDamageDepthAndBlowUp) {
  const std::string whole = "_Z1kIN4cute5tupleIJNS0_1CILi1EEES3_EEEE";
  for (std::size_t length = 5; length < whole.size(); ++length) EXPECT_FALSE(demangle_long(whole.substr(0, length)));
  EXPECT_FALSE(demangle_long("_Z1k" + std::string(100000, 'P') + "f"));
  std::string doubling = "_Z1k1AIiE";
  for (const char index : std::string_view("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")) {
    doubling += concat("S_IS", index, "_S", index, "_E");
  }
  EXPECT_FALSE(demangle_long(doubling));
}

}  // namespace
}  // namespace cupola
