#include "cupola/io/safetensors.hpp"

#include <sys/resource.h>

#include <complex>

#include "cupola/array/create.hpp"
#include "cupola/support/files.hpp"
#include "cupola/support/text.hpp"
#include "io/json.hpp"
#include "scratch.hpp"
#include "testing.hpp"

namespace cupola::io {
namespace {

std::string packed(const std::string& header, const std::string& data) {
  const std::uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

std::string entry(const char* name, const char* dtype, const char* shape, int start, int end) {
  return concat('"', name, R"(": {"dtype": ")", dtype, R"(", "shape": )", shape, R"(, "data_offsets": [)", start, ',',
                end, "]}");
}

class Safetensors : public FakeDriverTest {
 protected:
  ~Safetensors() override { release_pinned_memory(); }

  std::string refusal(const std::string& bytes) const {
    return message_of<ValueError>([&] { load_safetensors(scratch.put("bad.safetensors", bytes)); });
  }

  static std::string bytes_of(const StridedMemoryView& view) {
    std::string bytes(view.size() * view.dtype().size(), '\0');
    Buffer::borrow(view.ptr(), bytes.size()).copy_to(bytes, Device(0).default_stream());
    return bytes;
  }

  Scratch scratch;
};

TEST(Json, ReadsEscapesAndUnicode) {
  const Json root =
      Json::parse(R"( {"a\u00e9\ud83d\ude00é\n": [1, -2.5e+3, true, null], "b": {"c": 18446744073709551615}} )", "x");
  EXPECT_EQ(root.items[0].key, "aé😀é\n");
  EXPECT_EQ(root.items[0].items[1].to_unsigned(), std::nullopt);
  EXPECT_EQ(root.find("b.c")->to_unsigned(), UINT64_MAX);
}

TEST(Json, RefusesWithThePlace) {
  EXPECT_ERROR(Json::parse("{\n \"a\": 1,\n}", "x"), ValueError,
               "x is not valid JSON: unexpected '}'; expected string literal (line 3, column 1)");
  EXPECT_ERROR(Json::parse("[\"caf\xE9\"]", "x"), ValueError,
               "JSON: invalid string: ill-formed UTF-8 byte (line 1, column 7)");
  EXPECT_ERROR(Json::parse("[NaN, 1]", "x"), ValueError, "unexpected text: NaN (line 1, column 2)");
  EXPECT_ERROR(Json::parse("[1e999]", "x"), ValueError, "JSON: number overflow (line 1, column 6)");
  EXPECT_ERROR(Json::parse(std::string("{}  \0x", 6), "x"), ValueError, "it holds a NUL (line 1, column 5)");
  EXPECT_ERROR(Json::parse(std::string("\xFF\xFE{\0}\0", 6), "x"), ValueError, "UTF-16");
  EXPECT_ERROR(Json::parse(std::string(100'000, '['), "x"), ValueError, "nested more than 64 deep");
  for (const char* text : {"", "01", "1.", "-", "[1 2]", "{} x", "\"\\ud800\"", "\"\\u12\"", "\"\\x\"", "\"\xC0\x80\"",
                           "\"\xFF\"", "\"\xED\xA0\x80\"", "\"\t\"", "// c\n1", "NaN", "\"abc"}) {
    EXPECT_ERROR(Json::parse(text, "x"), ValueError, "is not valid JSON") << text;
  }
}

TEST(Json, RefusesTooManyValuesBeforeTheyTakeMemory) {
  std::string text(2 * Json::kMostValues + 1, ',');
  for (std::size_t at = 1; at < text.size(); at += 2) text[at] = '0';
  text.front() = '[';
  text.back() = ']';
  const auto peak_kib = [] {
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
  };
  const long before = peak_kib();
  EXPECT_EQ(message_of<ValueError>([&] { Json::parse(text, "x"); }),
            "x has more than 4000000 values, which is Cupola's limit");
  EXPECT_LT(peak_kib() - before, 50 << 10);
}

TEST_F(Safetensors, SavesAndFillsArraysOfAnyLayout) {
  const auto path = scratch.put("model.safetensors", "old");
  const auto x = array(std::vector{1, 2, 3, 4, 5, 6}, {2, 3});
  EXPECT_ERROR(save_safetensors(path, {{"z", zeros<std::complex<double>>({1})}}), TypeError, "safetensors lacks");
  EXPECT_EQ(read_file(path), "old");
  save_safetensors(path, {{"x", x}, {"t", x.permute({1, 0})}}, {.metadata = {{"step", "7"}}});
  EXPECT_EQ(SafetensorsHeader::read(path).metadata.at("step"), "7");

  const auto a = zeros<int>({3, 2});
  const auto b = zeros<int>({3, 2});
  EXPECT_ERROR(load_safetensors(path, {.into = Tensors{{"x", a}, {"t", b}}}), ValueError, "int32(2, 3) there");
  EXPECT_THAT(b.to_vector<int>(), testing::Each(0));
  load_safetensors(path, {.into = Tensors{{"x", a.permute({1, 0})}, {"t", b}}});
  EXPECT_THAT(a.to_vector<int>(), testing::ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_EQ(b.to_vector<int>(), a.to_vector<int>());
}

TEST_F(Safetensors, EachTensorIsAlignedWhateverItsPlaceInTheFile) {
  const std::string data = random_bytes(3 + 256 + 512 + 8 + 4 + 3);
  const auto path =
      scratch.put("model.safetensors",
                  packed("{" +
                             join({entry("odd", "U8", "[3]", 0, 3), entry("b", "BF16", "[2, 64]", 3, 259),
                                   entry("c", "F32", "[128]", 259, 771), entry("none", "F32", "[0, 5]", 771, 771),
                                   entry("scalar", "I64", "[]", 771, 779), entry("f4", "F4", "[2, 4]", 779, 783),
                                   entry("f6", "F6_E2M3", "[4]", 783, 786), R"("__metadata__": {"format": "pt"})"}) +
                             "}  ",
                         data));
  const auto tensors = load_safetensors(scratch.root());
  EXPECT_EQ(tensors.size(), 7U);
  for (const TensorEntry& tensor : SafetensorsHeader::read(path).tensors) {
    const StridedMemoryView& view = tensors.at(tensor.name);
    EXPECT_EQ(view.ptr() % 256, 0U);
    EXPECT_EQ(bytes_of(view), read_file(path).substr(tensor.offset, tensor.size)) << tensor.name;
  }
  EXPECT_EQ(tensors.at("b").dtype().string(), "bfloat16");
  EXPECT_EQ(tensors.at("f4").shape(), (Extents{2, 2}));
  EXPECT_EQ(tensors.at("f6").shape(), Extents{3});
  EXPECT_EQ(SafetensorsHeader::read(path).metadata.at("format"), "pt");

  const auto some = load_safetensors(path, {.device = Device(1), .names = {{"scalar", "b"}}});
  EXPECT_EQ(some.size(), 2U);
  EXPECT_EQ(some.at("scalar").device_id(), 1);
  EXPECT_EQ(bytes_of(some.at("scalar")), data.substr(771, 8));
  EXPECT_ERROR(load_safetensors(path, {.names = {{"x"}}}), ValueError, "has no tensor called x");
}

TEST_F(Safetensors, ABadHeaderIsRefusedBeforeAnythingIsAllocated) {
  const std::string a = entry("a", "U8", "[4]", 0, 4);
  const std::pair<std::string, const char*> cases[] = {
      {"abc", "cut off after 3 bytes"},
      {packed("{" + a + "}", "1234").substr(0, 20), "cut off after 20 bytes, inside a header"},
      {std::string(8, '\xFF'), "above the limit of 100000000"},
      {"version https://git-lfs", "git lfs pull"},
      {packed("[]", ""), "is an array, not an object"},
      {packed("{" + a, "1234"), "it ends too soon"},
      {packed("{" + a + "}", "123"), "tensor \"a\" overruns the file"},
      {packed("{" + a + "}", "12345"), "its last 1 bytes belong to no tensor"},
      {packed("{" + a + "," + a + "}", "1234"), "names \"a\" twice"},
      {packed("{" + a + "," + entry("b", "U8", "[4]", 2, 6) + "}", "123456"), "\"a\" and \"b\" overlap"},
      {packed("{" + entry("a", "U8", "[2]", 2, 4) + "}", "1234"), "2 bytes before tensor \"a\""},
      {packed("{" + entry("a", "U8", "[2]", 4, 2) + "}", "1234"), "a start and a later end"},
      {packed("{" + entry("a", "F32", "[4]", 0, 4) + "}", "1234"), "has 4 bytes, where its shape and dtype need 16"},
      {packed("{" + entry("a", "F128", "[4]", 0, 4) + "}", "1234"), "unknown dtype \"F128\""},
      {packed("{" + entry("a", "U8", "[-4]", 0, 4) + "}", "1234"), "has -4 in its shape"},
      {packed("{" + entry("a", "U8", "[4294967296, 4294967296, 0]", 0, 0) + "}", ""), "overflows"},
      {packed("{" + entry("a", "F4", "[3]", 0, 2) + "}", "12"), "do not fill whole bytes"},
      {packed(R"({"a": 5})", ""), "has no dtype"},
      {packed(R"({"__metadata__": {"a": 1}})", ""), "not an object of strings"},
  };
  fake_reset();
  for (const auto& [bytes, cause] : cases)
    EXPECT_THAT(refusal(bytes), AllOf(HasSubstr("bad.safetensors"), HasSubstr(cause)));
  EXPECT_THAT(fake_calls(), Not(HasSubstr("Alloc")));
}

TEST_F(Safetensors, ADamagedHeaderIsLoadedOrRefused) {
  const std::string good =
      packed("{" + entry("a", "F16", "[2, 3]", 0, 12) + "," + entry("b", "F4", "[2]", 12, 13) + "}", random_bytes(13));
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed): the test must repeat
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    std::string bytes = good;
    bytes[random() % bytes.size()] = "0129-.e\"\\[]{},: \xFF"[random() % 18];
    refused += refusal(bytes).find("bad.safetensors") != std::string::npos;
  }
  EXPECT_GT(refused, 700);
}

TEST_F(Safetensors, ShardsAreFoundThroughTheirIndex) {
  scratch.put("1.safetensors",
              packed("{" + entry("a", "U8", "[2]", 0, 2) + "," + entry("b", "U8", "[1]", 2, 3) + "}", "aa!"));
  scratch.put("2.safetensors", packed("{" + entry("b", "U8", "[2]", 0, 2) + "}", "bb"));
  EXPECT_ERROR(load_safetensors(scratch.root()), ValueError, "holds 1.safetensors, 2.safetensors");
  const auto load = [&](const std::string& map) {
    scratch.put("model.safetensors.index.json", R"({"weight_map": {)" + map + "}}");
    return load_safetensors(scratch.root());
  };
  const auto tensors = load(R"("a": "1.safetensors", "b": "./2.safetensors")");
  EXPECT_EQ(bytes_of(tensors.at("a")) + bytes_of(tensors.at("b")), "aabb");

  EXPECT_ERROR(load(R"("a": "2.safetensors")"), ValueError, "which has no such tensor");
  EXPECT_ERROR(load(R"("a": "3.safetensors")"), FileError, "3.safetensors: No such file");
  EXPECT_ERROR(load(R"("a": "x/../../1.safetensors")"), ValueError, "not a file inside its folder");
}

TEST_F(Safetensors, AFolderGivesItsOneCheckpointWhateverTheVariant) {
  const auto put_tensor = [&](const char* file, const char* name) {
    scratch.put(file, packed("{" + entry(name, "U8", "[1]", 0, 1) + "}", "!"));
  };
  const auto names = [&] {
    std::string all;
    for (const auto& [name, view] : load_safetensors(scratch.root())) all += name;
    return all;
  };
  put_tensor("m.fp16-00001-of-00002.safetensors", "a");
  EXPECT_ERROR(names(), ValueError, "without the others or their index");
  scratch.put("m.safetensors.index.fp16.json", R"({"weight_map": {"a": "m.fp16-00001-of-00002.safetensors",
                                                                  "b": "m.fp16-00002-of-00002.safetensors"}})");
  EXPECT_ERROR(names(), FileError, "00002-of-00002.safetensors: No such file");
  put_tensor("m.fp16-00002-of-00002.safetensors", "b");
  // A download of one variant often brings the indexes of all.
  scratch.put("m.safetensors.index.bf16.json", R"({"weight_map": {"c": "m.bf16.safetensors"}})");
  EXPECT_EQ(names(), "ab");
  put_tensor("m.safetensors", "d");
  EXPECT_ERROR(names(), ValueError, "holds m.safetensors.index.fp16.json, m.safetensors; give the path");
  scratch.put("m.safetensors.index.json", R"({"weight_map": {"d": "m.safetensors"}})");
  EXPECT_EQ(names(), "d");
}

TEST_F(Safetensors, ThereMayBeMoreShardsThanDescriptors) {
  std::vector<std::string> map;
  for (int shard = 0; shard < 300; ++shard) {
    const std::string name = concat(1000 + shard);
    scratch.put(name, packed("{" + entry(name.c_str(), "U8", "[4]", 0, 4) + "}", name));
    map.push_back(concat('"', name, "\": \"", name, '"'));
  }
  const auto index = scratch.put("index.json", R"({"weight_map": {)" + join(map) + "}}");
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit few{100, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &few);
  std::vector<std::uint64_t> seen;
  const Progress note = [&](std::uint64_t done, std::uint64_t total) { seen.push_back(total == 1200 ? done : 0); };
  std::map<std::string, StridedMemoryView> tensors;
  EXPECT_NO_THROW(tensors = load_safetensors(index, {.file = {.direct = true}, .progress = note}));
  setrlimit(RLIMIT_NOFILE, &usual);
  ASSERT_EQ(tensors.size(), 300U);
  for (const auto& [name, view] : tensors) EXPECT_EQ(bytes_of(view), name);
  EXPECT_TRUE(std::ranges::is_sorted(seen) && seen.back() == 1200);

  const Progress replace = [&](std::uint64_t, std::uint64_t) { scratch.put("1299", "another checkpoint"); };
  EXPECT_ERROR(load_safetensors(index, {.progress = replace}), ValueError, "1299 changed while it was being loaded");
}

}  // namespace
}  // namespace cupola::io
