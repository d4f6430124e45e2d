#pragma once

#include <optional>

#include "core/job.hpp"
#include "neighbours/metric.hpp"
#include "neighbours/nearest.hpp"
#include "neighbours/screen.hpp"

namespace nearkin {

// Finds neighbours by looking at every row. The rows must outlive it.
template <class T>
class Scan {
 public:
  // `screened` asks for a byte screen, where the metric and the width allow one.
  Scan(const Points<T>& rows, const Metric<T>& metric, bool screened, Job& job);

  Index size() const { return rows_.count; }
  Index columns() const { return rows_.columns; }
  void search(const NeighbourSearch<T>& search, Job& job) const;

 private:
  class Batch;

  const Points<T> rows_;
  const Metric<T> metric_;
  std::optional<Screen<T>> screen_;
};

}  // namespace nearkin
