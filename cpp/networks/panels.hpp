#pragma once

#include <algorithm>
#include <vector>

#include "core/job.hpp"
#include "simd/network_types.hpp"

namespace nearkin::networks {

// As many columns of a matrix as one product takes, and where they lie in its array.
struct Panel {
  Offset column;
  int width;  // whole vectors
  Offset start, stride;

  Offset at(Offset row) const { return start + row * stride; }
};

// Where the elements of a matrix lie, panel by panel.
struct Layout {
  Offset rows, columns;
  std::vector<Panel> panels;
  Offset end;  // of a packed matrix

  // Row by row. The spare lanes of a row's last vector read into the next.
  template <class T>
  static Layout plain(Offset rows, Offset columns, Offset start,
                      const simd::NetworkLoops<T>& loops) {
    Layout layout = packed(rows, columns, start, loops);
    for (Panel& panel : layout.panels) panel.start = start + panel.column, panel.stride = columns;
    return layout;
  }

  // Each panel in one piece, and about as wide as the others. Rows of padding follow it, so that
  // it can be transposed in whole squares.
  template <class T>
  static Layout packed(Offset rows, Offset columns, Offset start,
                       const simd::NetworkLoops<T>& loops) {
    Layout layout{rows, columns, {}, start};
    const Offset vectors = Job::blocks(columns, loops.lanes);
    const Offset count = Job::blocks(columns, loops.panel);
    const auto edge = [&](Offset panel) { return vectors * panel / count * loops.lanes; };
    for (Offset panel = 0; panel < count; ++panel) {
      const auto width = static_cast<int>(edge(panel + 1) - edge(panel));
      layout.panels.push_back({edge(panel), width, layout.end, width});
      layout.end += (rows + loops.lanes) * width;
    }
    return layout;
  }

  const Panel& panel_of(Offset column) const {
    return std::ranges::upper_bound(panels, column, {}, &Panel::column)[-1];
  }
};

// Between two layouts of one matrix.
template <class T>
void copy(const Layout& from, const T* source, const Layout& to, T* target) {
  for (std::size_t p = 0; p < from.panels.size(); ++p) {
    const Panel &a = from.panels[p], &b = to.panels[p];
    const Offset width = std::min<Offset>(a.width, from.columns - a.column);
    for (Offset row = 0; row < from.rows; ++row) {
      std::copy_n(source + a.at(row), width, target + b.at(row));
    }
  }
}

// c = a b, where `a` has the stride `a_row` and the rows of `c`.
template <class T>
void multiply(const T* a, Offset a_row, const Layout& layout, const T* b, simd::Block<T> c,
              const simd::NetworkLoops<T>& loops) {
  constexpr Offset kCachedBytes = 28 << 10;  // of b, which each tile of rows reads again
  for (const Panel& panel : layout.panels) {
    const Offset parts = Job::blocks(layout.rows * panel.width * sizeof(T), kCachedBytes);
    const Offset depth = Job::blocks(layout.rows, parts);
    for (Offset k = 0; k < layout.rows; k += depth) {
      const Offset end = std::min(k + depth, layout.rows);
      loops.multiply({a + k, a_row, 1, b + panel.at(k), panel.stride, c.values + panel.column,
                      c.stride, c.rows, end - k, panel.width, k > 0, b + panel.at(end),
                      depth * panel.width});
    }
  }
}

}  // namespace nearkin::networks
