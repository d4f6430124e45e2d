#pragma once

#include <cstdint>

namespace nearkin {

using Index = std::int32_t;   // names a row or a column
using Offset = std::int64_t;  // counts entries, or names one

}  // namespace nearkin
