// The selection as a PyTorch extension: torch.classes.interblock_example.TopK. extension.py builds and runs it.
#include <ATen/ops/empty.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>
#include <torch/custom_class.h>
#include <torch/library.h>

#include "select.cuh"

namespace top_k {
namespace {

/// Its workspace lies in a tensor, and serves one launch at a time. So its calls may change streams, as long as each
/// stream waits for the last.
class selector : public torch::CustomClassHolder {
 public:
  /// On the current device. It cannot be captured, so make it first.
  selector(std::int64_t rows, std::int64_t blocks_per_row)
      : rows_(checked(rows, 1 << 16, "rows")),
        blocks_per_row_(checked(blocks_per_row,
                                std::min(bins / 2, ib::resident_blocks(select_rows, threads, 0, stream())),
                                "blocks a row")),
        barriers_(layout_.add<ib::barriers>({rows, blocks_per_row, bins * sizeof(int)}, "rows")),
        memory_(at::empty({static_cast<std::int64_t>(layout_.bytes())}, at::device(at::kCUDA).dtype(at::kByte))),
        workspace_(layout_, memory_.data_ptr(), memory_.nbytes(), stream()) {}

  /// The columns of each row's k largest keys, in no order. Does not wait, and can be captured.
  at::Tensor select(const at::Tensor& keys, const at::Tensor& lengths, std::int64_t k) {
    TORCH_CHECK(keys.device() == memory_.device() && keys.dim() == 2 && keys.size(0) == rows_ && keys.is_contiguous(),
                "the keys must be ", rows_, " contiguous rows on ", memory_.device());
    TORCH_CHECK(lengths.device() == memory_.device() && lengths.numel() == rows_ && lengths.is_contiguous(),
                "the lengths must be ", rows_, " contiguous numbers on ", memory_.device());
    const c10::cuda::CUDAGuard guard{memory_.device()};
    const int columns = checked(keys.size(1), 1 << 24, "columns");
    const at::Tensor chosen = at::empty({rows_, checked(k, 1 << 24, "keys to select")}, lengths.options());
    const selection job{keys.data_ptr<unsigned>(), lengths.data_ptr<int>(), chosen.data_ptr<int>(), columns,
                        static_cast<int>(k),       blocks_per_row_};
    ib::launch(select_rows, {rows_ * blocks_per_row_, threads}, stream(), workspace_.ref(ib::assume_resident),
               barriers_, job);
    return chosen;
  }

  /// Waits for the current stream, and throws the report if a launch has failed.
  void check() const {
    const c10::cuda::CUDAGuard guard{memory_.device()};
    workspace_.check(stream());
  }

 private:
  static cudaStream_t stream() { return c10::cuda::getCurrentCUDAStream(); }

  static int checked(std::int64_t count, int most, const char* what) {
    TORCH_CHECK(count >= 1 && count <= most, count, " ", what, ", but there must be from 1 to ", most);
    return static_cast<int>(count);
  }

  int rows_;
  int blocks_per_row_;
  ib::layout layout_;
  ib::barriers barriers_;
  at::Tensor memory_;
  ib::workspace workspace_;
};

}  // namespace
}  // namespace top_k

TORCH_LIBRARY(interblock_example, library) {
  library.class_<top_k::selector>("TopK")
      .def(torch::init<std::int64_t, std::int64_t>())
      .def("select", &top_k::selector::select)
      .def("check", &top_k::selector::check);
}
