#include "compiler/source/member_probe.hpp"

#include <charconv>

#include "compiler/source/probe.hpp"
#include "cupola/support/text.hpp"

namespace cupola::compiler {
namespace {

// Each `$` becomes a prefix, which keeps the user's macros out. A member is one number: the index of the parameter in
// the top 16 bits, then 32 for its offset, 8 for its DType::Kind and 8 for its size in bytes.
//
// Offsets are worked out by C++'s rules. Where that does not give the struct's size, as with most bit fields, the
// struct counts as having no known members. So does one with a constructor, or with more than $limit members.
//
// An mdspan gets one opaque member, whose offset is the size of its elements.
constexpr std::string_view kHeader = R"(
#if __cplusplus >= 201402L
typedef decltype(0ULL) $word;
enum { $limit = 256 };
template <$word... $I> struct $numbers {};
template <class...> struct $types {};
template <bool> struct $only_if {};
template <> struct $only_if<true> { typedef void $type; };

template <class, $word> struct $twice;
template <$word... $I> struct $twice<$numbers<$I...>, 0> { typedef $numbers<$I..., sizeof...($I) + $I...> $type; };
template <$word... $I> struct $twice<$numbers<$I...>, 1> {
  typedef $numbers<$I..., sizeof...($I) + $I..., 2 * sizeof...($I)> $type;
};
template <$word $N> struct $indices : $twice<typename $indices<$N / 2>::$type, $N % 2> {};
template <> struct $indices<0> { typedef $numbers<> $type; };

template <$word $Kind, $word $Size, $word $Count = 1> struct $is { enum { $code = $Kind << 8 | $Size, $count = $Count }; };
template <class $T, class = void> struct $number : $is<0, sizeof($T), !__is_class($T) && !__is_union($T)> {};
template <class $T> struct $number<$T*> : $is<1, sizeof($T*)> {};
template <> struct $number<unsigned char> : $is<1, 1> {};
template <> struct $number<unsigned short> : $is<1, 2> {};
template <> struct $number<decltype(0U)> : $is<1, 4> {};
template <> struct $number<decltype(0UL)> : $is<1, 8> {};
template <> struct $number<decltype(0ULL)> : $is<1, 8> {};
template <> struct $number<decltype(0.F)> : $is<2, 4> {};
template <> struct $number<decltype(0.)> : $is<2, 8> {};
template <> struct $number<decltype(!0)> : $is<6, 1> {};
#ifdef __CUDA_FP16_TYPES_EXIST__
template <> struct $number<__half> : $is<2, 2> {};
template <> struct $number<__half2> : $is<2, 2, 2> {};
#endif
#ifdef __CUDA_BF16_TYPES_EXIST__
template <> struct $number<__nv_bfloat16> : $is<4, 2> {};
template <> struct $number<__nv_bfloat162> : $is<4, 2, 2> {};
#endif
template <class $T> struct $number<$T, typename $only_if<sizeof($T) == 2 * sizeof((($T*)0)->imag()) &&
    sizeof(typename $T::value_type) == sizeof((($T*)0)->real()) && !__is_aggregate($T)>::$type> {
  enum { $code = $number<typename $T::value_type>::$code, $count = 2 * $number<typename $T::value_type>::$count };
};

struct $list {
  $word $count, $end, $is_unsure, $items[$limit];
  __device__ constexpr void $add($word $item) { if ($count < $limit) $items[$count++] = $item; }
};
template <class $T, class = void> struct $members {
  static __device__ constexpr void $add_to($list& $to, $word $at) {
    for ($word $i = 0; $i != $number<$T>::$count; ++$i) {
      $to.$add(($at + $i * ($number<$T>::$code & 255)) << 16 | $number<$T>::$code);
    }
  }
};
template <class $Outer> struct $any {
  $list* $to;
  template <class $T, class = decltype($T{})> __device__ constexpr operator $T() const {
    const $word $align = alignof($T) < alignof($Outer) ? alignof($T) : alignof($Outer);
    const $word $at = ($to->$end + $align - 1) / $align * $align;
    $members<$T>::$add_to(*$to, $at);
    $to->$end = $at + sizeof($T);
    if (__is_empty($T)) $to->$is_unsure = 1;
    return $T{};
  }
};

template <class $T, class $Indices, class = void> struct $takes { enum { $value = 0 }; };
template <class $T, $word... $I> struct $takes<$T, $numbers<$I...>, decltype(void($T{(void($I), $any<$T>{})...}))> {
  enum { $value = 1 };
};
template <class $T, $word $Low, $word $High, $word $Middle = ($Low + $High + 1) / 2, bool = $Low == $High>
struct $arity : $arity<$T, $takes<$T, typename $indices<$Middle>::$type>::$value ? $Middle : $Low,
                       $takes<$T, typename $indices<$Middle>::$type>::$value ? $High : $Middle - 1> {};
template <class $T, $word $Low, $word $High, $word $Middle> struct $arity<$T, $Low, $High, $Middle, true> : $indices<$Low> {};
template <class $T> using $slots = typename $arity<$T, 0, (sizeof($T) < $limit ? sizeof($T) : $word($limit))>::$type;

template <class $T, $word... $I> __device__ constexpr $list $read($numbers<$I...>) {
  $list $result{};
  void($T{(void($I), $any<$T>{&$result})...});
  const $word $size = ($result.$end + alignof($T) - 1) / alignof($T) * alignof($T);
  if ($result.$is_unsure || $size != sizeof($T)) $result.$count = 0;
  return $result;
}
template <class $T, class = void> struct $is_constant { enum { $value = 0 }; };
template <class $T> struct $is_constant<$T, typename $only_if<$read<$T>($slots<$T>{}).$count != 0>::$type> {
  enum { $value = 1 };
};
template <class $T, bool = __is_class($T) && __is_aggregate($T), class = void> struct $is_readable { enum { $value = 0 }; };
template <class $T> struct $is_readable<$T, true, typename $only_if<$takes<$T, $numbers<>>::$value == 1>::$type>
    : $is_constant<$T> {};
template <class $T> struct $members<$T, typename $only_if<$is_readable<$T>::$value == 1>::$type> {
  static __device__ constexpr void $add_to($list& $to, $word $at) {
    constexpr $list $own = $read<$T>($slots<$T>{});
    for ($word $i = 0; $i != $own.$count; ++$i) $to.$add($own.$items[$i] + ($at << 16));
  }
};

template <class $T> __device__ constexpr $list $list_of() {
  $list $result{};
  $members<$T>::$add_to($result, 0);
  return $result;
}
template <class $T, $word $At, $word... $I> __device__ constexpr auto $encode($numbers<$I...>) {
  constexpr $list $all = $list_of<$T>();
  return $numbers<($At << 48 | $all.$items[$I])...>{};
}
template <class $T, class = void> struct $element_size { enum { $value = 0 }; };
template <class $T> struct $element_size<$T, typename $only_if<sizeof(typename $T::mapping_type) != 0>::$type> {
  enum { $value = sizeof(typename $T::element_type) };
};
template <class $T, $word $At, bool = __is_class($T), $word $Size = $element_size<$T>::$value> struct $parameter {
  typedef $numbers<($At << 48 | $Size << 16 | 3 << 8)> $type;
};
template <class $T, $word $At> struct $parameter<$T, $At, false, 0> { typedef void $type; };
template <class $T, $word $At> struct $parameter<$T, $At, true, 0> {
  typedef decltype($encode<$T, $At>(typename $indices<$list_of<$T>().$count>::$type{})) $type;
};
template <class, class...> struct $parameters;
template <$word... $I, class... $T> struct $parameters<$numbers<$I...>, $T...> {
  typedef $types<typename $parameter<$T, $I>::$type...> $type;
};
template <class $T> struct $function : $parameters<$numbers<0>, $T> {};
template <class $T> struct $function<const $T> : $function<$T> {};
template <class $T, decltype(sizeof 0) $N> struct $function<$T[$N]> : $function<$T> {};
template <class $T, decltype(sizeof 0) $N> struct $function<const $T[$N]> : $function<$T> {};
template <class... $T> struct $function<void($T...)> : $parameters<typename $indices<sizeof...($T)>::$type, $T...> {};
#ifdef __cpp_noexcept_function_type
template <class... $T> struct $function<void($T...) noexcept> : $function<void($T...)> {};
#endif
#else
template <class> struct $function { typedef void $type; };
#endif
)";

static_assert(DType::signed_int == 0 && DType::unsigned_int == 1 && DType::floating == 2 && DType::opaque == 3 &&
              DType::bfloat == 4 && DType::boolean == 6);

std::string with_prefix(std::string_view text) {
  std::string result;
  for (const char letter : text) letter == '$' ? result.append(kProbeName).append("_m_") : result += letter;
  return result;
}

}  // namespace

std::string member_probe_header() { return with_prefix(kHeader); }

std::string member_probe(std::string_view function) {
  return concat(with_prefix("$function<"), function, with_prefix(" >::$type"));
}

std::vector<std::vector<StructMember>> probed_members(std::string_view mangled) {
  std::vector<std::vector<StructMember>> members;
  // That is how a literal of type unsigned long long starts, and the name holds nothing of the user's.
  for (std::size_t at = 0; (at = mangled.find("Ly", at)) != std::string_view::npos;) {
    at += 2;
    std::uint64_t item = 0;
    std::from_chars(mangled.data() + at, mangled.data() + mangled.size(), item);
    members.resize(std::max<std::size_t>(members.size(), (item >> 48) + 1));
    const DType type{static_cast<DType::Kind>(item >> 8), static_cast<std::uint8_t>(item * 8)};
    members[item >> 48].push_back({static_cast<std::uint32_t>(item >> 16), type});
  }
  return members;
}

}  // namespace cupola::compiler
