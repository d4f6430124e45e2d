#pragma once

#include <algorithm>

#include "core/types.hpp"

namespace nearkin {

// A dense matrix, row by row, that someone else owns.
template <class T>
struct Points {
  const T* values;
  Index count;
  Index columns;

  const T* operator[](Offset row) const { return values + row * columns; }
};

// Lays point(0) to point(count - 1) out as simd::Tile's strips. The last fills the spare lanes.
template <class T, class Point>
void pack_strips(Offset count, Offset columns, int lanes, const Point& point, T* strips) {
  for (Offset first = 0; first < count; first += lanes, strips += columns * lanes) {
    for (int lane = 0; lane < lanes; ++lane) {
      const T* values = point(std::min(first + lane, count - 1));
      for (Offset column = 0; column < columns; ++column)
        strips[column * lanes + lane] = values[column];
    }
  }
}

}  // namespace nearkin
