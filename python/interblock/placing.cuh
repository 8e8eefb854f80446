// What the native module and the `place` kernel of signature.cuh exchange.
#pragma once

#include <interblock/core/layout.cuh>

namespace interblock::detail::python {

struct placing {
  layout objects;  // before and after
  int parameter;
  int count;
  long long numbers[3];
  char bounded[64];  // the text of the layout's bound, whose own lies on the device
  char handle[128];
  usize cluster_bytes;    // the shared memory that the object takes in implicit clusters; 0 if it wants none
  usize cluster_flag_at;  // where in its handle a launch says that it has formed them
};

}  // namespace interblock::detail::python
