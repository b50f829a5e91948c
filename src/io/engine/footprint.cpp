#include "io/engine/footprint.hpp"

#include <algorithm>

namespace cupola::io {

Intervals::Intervals(std::vector<Interval> parts) : parts_(std::move(parts)) {
  if (parts_.size() < 2) return;
  std::ranges::sort(parts_);
  std::size_t last = 0;
  for (std::size_t next = 1; next < parts_.size(); ++next) {
    has_overlap_ |= parts_[next].first < parts_[last].second;
    if (parts_[next].first <= parts_[last].second) {
      parts_[last].second = std::max(parts_[last].second, parts_[next].second);
    } else {
      parts_[++last] = parts_[next];
    }
  }
  parts_.resize(last + 1);
}

bool Intervals::intersects(const Intervals& other) const {
  if (parts_.size() > other.parts_.size()) return other.intersects(*this);
  return std::ranges::any_of(parts_, [&](const Interval& part) {
    const auto found = std::ranges::upper_bound(other.parts_, part.first, {}, &Interval::second);
    return found != other.parts_.end() && found->first < part.second;
  });
}

}  // namespace cupola::io
