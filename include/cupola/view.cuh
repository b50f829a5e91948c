// For kernels. A source that Cupola compiles finds this header with no include path.

// Unlike #pragma once, a guard also holds between this file and the copy in the library.
#ifndef CUPOLA_VIEW_CUH
#define CUPOLA_VIEW_CUH

#include <cuda/std/mdspan>

namespace cupola {

/// An array with a shape and strides, as a kernel's parameter. `x(i, j)` is an element, and `x.extent(0)` a size.
template <class T, int Rank = 1, class Layout = cuda::std::layout_stride>
using view = cuda::std::mdspan<T, cuda::std::dextents<long long, Rank>, Layout>;

}  // namespace cupola

#endif
