#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <new>
#include <span>
#include <type_traits>

namespace nearkin {

// An array that starts on a cache line and, unlike std::vector, is not written when it is made:
// pages cost nothing until they are used, and the thread that fills them pays for them.
template <class T>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  Buffer() = default;

  // For an array of which most may stay unused, and should then not become resident.
  struct Sparse {
    bool is;
  };

  explicit Buffer(std::int64_t size, Sparse sparse = {false}) : size_(size) {
    if (size < 0 || size > PTRDIFF_MAX / std::int64_t{sizeof(T)}) throw std::bad_alloc();
    const std::size_t bytes = std::max<std::size_t>(size * sizeof(T), 1);
    const bool huge = bytes >= kHugePage && !sparse.is;
    void* memory = nullptr;
    if (posix_memalign(&memory, huge ? kHugePage : kCacheLine, bytes) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
    // Scattered access to a large array is otherwise bound by misses of the page table.
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    data_.reset(static_cast<T*>(memory));
  }

  Buffer(std::int64_t size, const T& value) : Buffer(size) { std::fill_n(data(), size, value); }

  std::int64_t size() const { return size_; }
  T* data() { return data_.get(); }
  const T* data() const { return data_.get(); }
  T& operator[](std::int64_t i) { return data()[i]; }
  const T& operator[](std::int64_t i) const { return data()[i]; }
  std::span<T> span() { return {data(), static_cast<std::size_t>(size_)}; }
  std::span<const T> span() const { return {data(), static_cast<std::size_t>(size_)}; }

  // Gives back the memory past the first `size` elements, which may move and lose their alignment.
  void truncate(std::int64_t size) {
    if (void* memory = std::realloc(data(), std::max<std::size_t>(size * sizeof(T), 1))) {
      data_.release();
      data_.reset(static_cast<T*>(memory));
    }
    size_ = size;
  }

 private:
  static constexpr std::size_t kCacheLine = 64;
  static constexpr std::size_t kHugePage = 2 << 20;

  struct Free {
    void operator()(T* memory) const { std::free(memory); }
  };

  std::unique_ptr<T, Free> data_;
  std::int64_t size_ = 0;
};

}  // namespace nearkin
