#pragma once

#include "core/csr.hpp"
#include "core/job.hpp"
#include "simd/loops.hpp"

namespace nearkin {

struct SimilarityOptions {
  Index k;
  bool jaccard;   // of rows of ones; otherwise the cosine
  bool co_rated;  // norms run over the shared columns only
  double shrinkage;
  Offset min_overlap;
};

// For each row, its k most similar other rows, in order of index.
// Rows must have sorted, distinct indices, and values whose fourth powers neither overflow nor
// vanish.
template <class T>
Csr<T> top_similarities(const CsrView<T>& rows, const SimilarityOptions& options,
                        const simd::Loops<T>& loops, Job& job);

// For each query, its k most similar rows of another matrix, given as its transpose `columns` and
// each row's sum of squares. The query's row in `selves`, unless that is -1, is left out.
template <class T>
Csr<T> top_similarities_to(const CsrView<T>& queries, const Index* selves,
                           const CsrView<T>& columns, const T* squares,
                           const SimilarityOptions& options, const simd::Loops<T>& loops, Job& job);

}  // namespace nearkin
