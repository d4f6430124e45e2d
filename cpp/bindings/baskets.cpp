#include <cstring>

#include "baskets/itemsets.hpp"
#include "bindings/convert.hpp"
#include "simd/dispatch.hpp"

namespace nearkin::bindings {
namespace {

using namespace baskets;

py::object bind_itemsets(const simd::InstructionSet& isa, const py::tuple& by_basket,
                         const py::tuple& by_item, const py::tuple& r, const py::tuple& context) {
  const CsrView<float> rows = as_csr<float>(by_basket), holders = as_csr<float>(by_item);
  require(rows.rows == holders.columns && rows.columns == holders.rows, "shapes disagree");
  const Rule rule{r[0].cast<Index>(), r[1].cast<Index>(), r[2].cast<Offset>(), r[3].cast<Index>()};
  std::vector<std::vector<Itemset>> parts;
  try {
    parts = run_job(context, [&](Job& job) {
      return frequent_itemsets(rows, holders, rule, isa.table->intersect, job);
    });
  } catch (const TooMany&) {
    return py::none();
  }
  Offset count = 0;
  for (const auto& part : parts) count += std::ssize(part);
  if (count > rule.most_itemsets) return py::none();
  auto itemsets = new_matrix<Index>(count, 3);
  Index* out = itemsets.mutable_data();
  for (const auto& part : parts) {
    std::memcpy(out, part.data(), part.size() * sizeof(Itemset));
    out += 3 * part.size();
  }
  return itemsets;
}

}  // namespace

void register_baskets(py::module_& module) { module.def("itemsets", &bind_itemsets); }

}  // namespace nearkin::bindings
