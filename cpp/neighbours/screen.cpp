#include "neighbours/screen.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>

namespace nearkin {

template <class T>
Screen<T>::Screen(const Points<T>& rows, const Metric<T>& metric, Job& job)
    : loops_(metric.loops()), columns_(rows.columns), groups_(Job::blocks(columns_, 4)) {
  choose_lattice(rows, metric);
  const simd::ScreenLoop& loop = loops_.screen;
  const Offset padded = Job::blocks(rows.count, loop.rows) * loop.rows;
  strips_ = Buffer<std::uint32_t>(padded * groups_);
  biases_ = Buffer<std::int32_t>(padded);
  std::mutex mutex;
  job.for_blocks(padded, loop.rows * (1 + 2048 / columns_), [&](Offset begin, Offset end) {
    std::vector<std::uint32_t> words(groups_ + simd::kPadding);
    double error = 0;
    for (Offset row = begin; row < end; ++row) {
      const Code code = encode(rows[std::min<Offset>(row, rows.count - 1)], words.data());
      error = std::max(error, code.error);
      biases_[row] = -((code.squares - 2 * loop.query_offset * code.sum) >> 1);
      const Offset lane = row & (loop.lanes - 1);
      std::uint32_t* places = &strips_[(row - lane) * groups_ + lane];
      for (Offset group = 0; group < groups_; ++group) places[group * loop.lanes] = words[group];
    }
    const std::scoped_lock lock(mutex);
    row_error_ = std::max(row_error_, error);
  });
  row_error_ += 0x1p-15 * std::sqrt(columns_);
}

// The lattice spans the bulk of the widest column, unless its steps would then be coarse beside the
// distance between neighbours. A finer one is folded, which lays far-off clusters over each other.
template <class T>
void Screen<T>::choose_lattice(const Points<T>& rows, const Metric<T>& metric) {
  const auto sampled = [&](Offset i) { return rows[i * 2654435761 % rows.count]; };
  const Offset size = std::min<Offset>(rows.count, 400);
  centre_.assign(columns_ + simd::kPadding, 0);
  scale_.assign(columns_ + simd::kPadding, 0);
  double span = 0;
  std::vector<T> values(size);
  for (Index column = 0; column < columns_; ++column) {
    for (Offset i = 0; i < size; ++i) values[i] = sampled(i)[column];
    const auto order_statistic = [&](Offset rank) -> double {
      std::ranges::nth_element(values, values.begin() + rank);
      return values[rank];
    };
    const double low = order_statistic(size / 200), high = order_statistic(size - 1 - size / 200);
    centre_[column] = low / 2 + high / 2;
    span = std::max(span, 1.04 * (high - low) * metric.scale(column));
  }

  std::vector<double> gaps(15, HUGE_VAL);  // from some rows to the nearest that differs
  for (Offset other = 0; other < std::min<Offset>(rows.count, 1024); ++other) {
    for (Offset i = 0; i < std::ssize(gaps); ++i) {
      const double gap = metric.distance(sampled(i), sampled(other));
      if (gap > 0) gaps[i] = std::min(gaps[i], gap);
    }
  }
  std::ranges::sort(gaps);
  // Rounding moves a point by about step * sqrt(columns / 12). Keep that to a tenth of a gap.
  const double fine = 0.1 * gaps[gaps.size() / 2] / std::sqrt(columns_ / 12.0);
  per_step_ = std::clamp(1 / std::min(span / loops_.screen.last_code, fine), 1e-140, 1e140);
  for (Index column = 0; column < columns_; ++column)
    scale_[column] = metric.scale(column) * per_step_;
}

template <class T>
auto Screen<T>::encode(const T* point, std::uint32_t* words) const -> Code {
  auto* codes = reinterpret_cast<std::uint8_t*>(words);
  const simd::Lattice lattice{centre_.data(), scale_.data(), columns_,
                              static_cast<double>(loops_.screen.last_code)};
  Code code{std::sqrt(loops_.distances.encode(lattice, point, codes)), 0, 0};
  std::fill(codes + columns_, codes + 4 * groups_, 0);
  for (Offset column = 0; column < columns_; ++column) {
    code.squares += codes[column] * codes[column];
    code.sum += codes[column];
  }
  return code;
}

template <class T>
auto Screen<T>::encode_query(const T* query, std::uint32_t* words) const -> Code {
  const Code code = encode(query, words);
  // The offset is 0 or 128, so taking it off a byte flips at most the top bit.
  for (Offset group = 0; group < groups_; ++group)
    words[group] ^= 0x01010101u * loops_.screen.query_offset;
  return code;
}

template <class T>
std::int32_t Screen<T>::threshold(const Code& query, double reach) const {
  const double bound = std::sqrt(reach) * per_step_ + query.error + row_error_;
  // Less 1, so that truncating toward zero cannot raise it.
  return static_cast<std::int32_t>(
      std::max<double>((query.squares - bound * bound) / 2 - 1, -kNothingPasses));
}

template <class T>
simd::ScreenPass Screen<T>::pass() const {
  simd::ScreenPass pass{};
  pass.strips = strips_.data();
  pass.biases = biases_.data();
  pass.groups = groups_;
  return pass;
}

template class Screen<float>;
template class Screen<double>;

}  // namespace nearkin
