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
  char banded_handle[128];  // for a launch in bands
};

}  // namespace interblock::detail::python
