// Between Python's objects and the core's.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include <limits>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/csr.hpp"
#include "core/job.hpp"
#include "core/points.hpp"

namespace nearkin::bindings {

namespace py = pybind11;

inline void require(bool condition, const char* message) {
  if (!condition) throw py::value_error(message);
}

// The data of an array that already has the type and layout wanted: nothing is converted or copied.
template <class T>
std::span<const T> elements(const py::handle& object) {
  using Array = py::array_t<T, py::array::c_style>;
  if (!py::isinstance<Array>(object)) {
    throw py::type_error("expected a contiguous array of " +
                         std::string(py::str(py::dtype::of<T>())));
  }
  const auto array = py::reinterpret_borrow<Array>(object);
  return {array.data(), static_cast<std::size_t>(array.size())};
}

// Views a Rows tuple: starts, indices, values, columns. Its contents were checked when it was made.
template <class T>
CsrView<T> as_csr(const py::tuple& rows) {
  const auto starts = elements<Offset>(rows[0]);
  const auto indices = elements<Index>(rows[1]);
  const auto values = elements<T>(rows[2]);
  require(!starts.empty() && starts.size() <= std::numeric_limits<Index>::max(), "too many rows");
  require(starts.front() == 0 && starts.back() == std::ssize(indices) &&
              values.size() == indices.size(),
          "the arrays of a sparse matrix disagree in length");
  return {starts.data(), indices.data(), values.data(), static_cast<Index>(starts.size() - 1),
          rows[3].cast<Index>()};
}

template <class T>
Points<T> as_points(const py::array& array) {
  const T* values = elements<T>(array).data();
  require(array.ndim() == 2 && array.shape(1) > 0, "expected a matrix with columns");
  require(std::max(array.shape(0), array.shape(1)) < std::numeric_limits<Index>::max() - 4096,
          "too many rows or columns");
  return {values, static_cast<Index>(array.shape(0)), static_cast<Index>(array.shape(1))};
}

template <class T>
py::array_t<T> new_matrix(py::ssize_t rows, py::ssize_t columns) {
  return py::array_t<T>(std::vector{rows, columns});
}

// Calls visit(T{}) with the type of an array's elements.
template <class Visit>
auto with_type_of(const py::handle& array, const Visit& visit) {
  return py::isinstance<py::array_t<float>>(array) ? visit(float{}) : visit(double{});
}

// The same for a Rows tuple's values.
template <class Visit>
auto with_value_type(const py::tuple& rows, const Visit& visit) {
  return with_type_of(rows[2], visit);
}

template <class T>
py::array_t<T> to_array(Buffer<T>&& buffer) {
  auto owned = std::make_unique<Buffer<T>>(std::move(buffer));
  const py::capsule owner(owned.get(), [](void* held) { delete static_cast<Buffer<T>*>(held); });
  const Buffer<T>& held = *owned.release();
  return py::array_t<T>(held.size(), held.data(), owner);
}

template <class T>
py::tuple to_tuple(Csr<T>&& matrix) {
  return py::make_tuple(to_array(std::move(matrix.starts)), to_array(std::move(matrix.indices)),
                        to_array(std::move(matrix.values)), matrix.columns);
}

// Runs work(job) without the GIL. `context` is a Job tuple: threads, and a progress callback or
// None.
template <class Work>
auto run_job(const py::tuple& context, const Work& work) {
  const py::object report = context[1];
  Job job(context[0].cast<int>(), [&report](double done) {
    const py::gil_scoped_acquire acquire;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    if (!report.is_none()) report(done);
  });
  const py::gil_scoped_release release;
  return work(job);
}

void register_sparse(py::module_& module);
void register_similarity(py::module_& module);
void register_scoring(py::module_& module);
void register_neighbours(py::module_& module);
void register_trees(py::module_& module);
void register_networks(py::module_& module);
void register_statistics(py::module_& module);
void register_margins(py::module_& module);
void register_baskets(py::module_& module);

}  // namespace nearkin::bindings
