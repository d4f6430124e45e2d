// A lower bound on distances from byte codes, at a quarter of the memory and arithmetic of floats.
//
// Let |.| be the Euclidean norm, S the metric's scaling of the columns, and h the lattice's step.
// A point x has the place f(x) = fold(clamp(S (x - centre) / h)), and the code c(x), which is f(x)
// rounded to whole numbers, with the error e(x) = |f(x) - c(x)|.
//
// 1. Clamping and folding back and forth act on each column alone and never move two values apart.
//    So |f(q) - f(x)| <= |S (q - x)| / h, for any centre and step, outliers and far clusters too.
// 2. By the triangle inequality, |c(q) - c(x)| <= |f(q) - f(x)| + e(q) + e(x).
// 3. A row within the query's radius has |S (q - x)|^2 <= Metric::reach(radius).
//
// Hence such a row has |c(q) - c(x)|^2 <= B = (sqrt(reach) / h + e(q) + max e + slack)^2. Places
// are below 2^33 and take under eight roundings, so each is off by less than 2^-17, and the slack
// of 2^-15 sqrt(columns) covers both points and their errors.
//
// 4. The rest is exact integers. With o the offset that the instruction set wants off a query's
// codes,
//    |c(q) - c(x)|^2 = |c(q)|^2 + N(x) - 2 (c(q) - o).c(x), where N(x) = |c(x)|^2 - 2 o sum c(x).
//    So the row has (c(q) - o).c(x) - floor(N(x) / 2) >= (|c(q)|^2 - B) / 2.
//
// The left side is the row's total and the right the query's threshold. The centre and the step
// decide only how many rows pass, never whether a neighbour does.
#pragma once

#include <cstdint>
#include <vector>

#include "core/buffer.hpp"
#include "core/job.hpp"
#include "core/points.hpp"
#include "neighbours/metric.hpp"

namespace nearkin {

template <class T>
class Screen {
 public:
  // Up to this width, totals and thresholds stay within 2^30.
  static constexpr Index kMostColumns = 8192;
  static constexpr std::int32_t kNothingPasses = 1 << 30;

  struct Code {
    double error;
    std::int32_t squares;
    std::int32_t sum;
  };

  Screen(const Points<T>& rows, const Metric<T>& metric, Job& job);

  Offset groups() const { return groups_; }

  // Writes groups() words, and may write kPadding more.
  Code encode_query(const T* query, std::uint32_t* words) const;

  std::int32_t threshold(const Code& query, double reach) const;

  // A pass with the rows filled in.
  simd::ScreenPass pass() const;

 private:
  void choose_lattice(const Points<T>& rows, const Metric<T>& metric);
  Code encode(const T* point, std::uint32_t* words) const;

  const simd::Loops<T>& loops_;
  const Offset columns_;
  const Offset groups_;
  std::vector<double> centre_, scale_;
  double per_step_ = 1;
  double row_error_ = 0;  // the largest, with the slack
  Buffer<std::uint32_t> strips_;
  Buffer<std::int32_t> biases_;
};

}  // namespace nearkin
