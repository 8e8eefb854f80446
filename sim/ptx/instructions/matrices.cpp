// The operations of a whole warp on matrices, of which each lane holds a fragment.
#include "../../engine/race_checker.hpp"
#include "../../engine/scheduler.hpp"
#include "../addresses.hpp"
#include "../decoder.hpp"
#include "warps.hpp"

namespace interblock::sim::ptx {
namespace {

using warp_frames = std::array<frame*, 32>;

/// The first lane to go on calls `for_all` with the frames of all lanes, which are still suspended.
template <class ForAll>
action by_one_lane(const ForAll& for_all) {
  return [=](frame& f) {
    f.thread.in_warp_operation = &f;
    exchange(f, ~0U, 0);
    if (f.thread.in_warp_operation == nullptr) return;
    warp_frames lanes{};
    for (u32 lane = 0; lane < 32; ++lane) {
      thread_state* other = lane_of(f, lane);
      if (other == nullptr || other->in_warp_operation == nullptr ||
          other->self.instruction != f.thread.self.instruction)
        stop("came to an instruction for a whole warp without lane " + std::to_string(lane), finding::type::trap);
      lanes[lane] = std::exchange(other->in_warp_operation, nullptr);
    }
    for_all(lanes);
  };
}

/// `ldmatrix` and `stmatrix`. Lane 8 m + r has the address of row r of matrix m. For the checker each element is
/// accessed by the lane that holds it.
template <bool Stores>
action move_matrices(decoder& d) {
  require(d.take("sync") && d.take("aligned") && d.take("m8n8") && d.take("b16"));
  const std::size_t matrices = 1U << d.need_one({"x1", "x2", "x4"});
  const bool transposes = d.take("trans");
  const space where = d.take_space();
  const std::vector<operand> sources = Stores ? d.ins(1) : std::vector<operand>(matrices);
  const std::vector<u32> results = Stores ? std::vector<u32>(matrices, fixed_slot::sink) : d.outs(0);
  require(sources.size() == matrices && results.size() == matrices);
  return by_one_lane([=, address = d.address(Stores ? 0 : 1)](const warp_frames& lanes) {
    std::array<char*, 32> rows{};
    for (std::size_t i = 0; i < 8 * matrices; ++i) rows[i] = reach(*lanes[i], where, (*lanes[i])[address], 16, 16);
    const detail::engine_call call;
    for (std::size_t lane = 0; lane < 32; ++lane) {
      frame& f = *lanes[lane];
      for (std::size_t m = 0; m < matrices; ++m) {
        auto pair = static_cast<u32>(f[sources[m]]);
        for (std::size_t half = 0, bytes = transposes ? 2 : 4; 2 * half < 4; half += bytes / 2) {
          const std::size_t column = lane % 4 * 2 + half;
          char* element = transposes ? rows[8 * m + column] + 2 * (lane / 4) : rows[8 * m + lane / 4] + 2 * column;
          char* held = reinterpret_cast<char*>(&pair) + 2 * half;
          if (f.thread.launch.options.is_checked)
            detail::scheduler::instance().checker->plain_access(f.thread.self, element, bytes, Stores, nullptr);
          Stores ? std::memcpy(element, held, bytes) : std::memcpy(held, element, bytes);
        }
        f.set(results[m], pair);
      }
    }
  });
}

action transpose(decoder& d) {
  require(d.take("sync") && d.take("aligned") && d.take("m8n8") && d.take("trans") && d.take("b16"));
  return [to = d.out(0), a = d.in(1)](frame& f) {
    const u32 lane = f.thread.self.number % 32;
    const detail::warp_values& all = exchange(f, ~0U, f[a]);
    const auto element = [&](u32 row) { return all.of_lane[4 * row + lane / 8] >> (lane / 4 % 2 * 16) & 0xFFFF; };
    f.set(to, element(lane % 4 * 2 + 1) << 16 | element(lane % 4 * 2));
  };
}

/// One of the four matrices of `mma`.
struct fragment {
  type element;
  std::vector<operand> registers;

  [[nodiscard]] int per_register() const { return std::max(32 / element.width, 1); }
  [[nodiscard]] int size() const { return static_cast<int>(registers.size()) * per_register(); }

  [[nodiscard]] double at(const frame& f, int i) const {
    const u64 bits = f[registers[i / per_register()]] >> (i % per_register() * element.width);
    return element.is_real() ? value_of(element, bits) : static_cast<double>(static_cast<s64>(element.extended(bits)));
  }
};

/// PTX leaves the order and the rounding of the sum open. Here it is in doubles, and is rounded once.
class matrix_product {
 public:
  explicit matrix_product(decoder& d) {
    constexpr int shapes[][2] = {{8, 4}, {8, 16}, {16, 4}, {16, 8}, {16, 16}, {16, 32}};
    const int* shape = shapes[d.need_one({"m8n8k4", "m8n8k16", "m16n8k4", "m16n8k8", "m16n8k16", "m16n8k32"})];
    rows_ = shape[0], depth_ = shape[1];
    require(d.take("sync") && d.take("aligned") && d.take("row") && d.take("col"));
    d.take("rn");
    saturates_ = d.take("satfinite");
    result_type_ = d.take_type();
    results_ = d.outs(0);
    std::size_t argument = 1;
    for (fragment* one : {&a_, &b_, &c_}) {
      *one = {d.take_type(), d.ins(argument++)};
      require(one->element.width >= 8 && one->element.width <= 64 && one->element.count == 1);
    }
    require(32 * a_.size() == rows_ * depth_ && 32 * b_.size() == depth_ * 8 && 32 * c_.size() == rows_ * 8);
    require(result_type_.width <= 64 &&
            results_.size() * std::max(32 / result_type_.width, 1) == static_cast<std::size_t>(c_.size()));
  }

  void operator()(const warp_frames& lanes) const {
    double a[16][32], b[8][32];
    const int each = a_.per_register();
    for (int lane = 0; lane < 32; ++lane) {
      const auto column = [&](int step, int i) { return (4 * step + lane % 4) * each + i % each; };
      for (int i = 0; i < a_.size(); ++i)
        a[lane / 4 + 8 * (i / each % (rows_ / 8))][column(i / each / (rows_ / 8), i)] = a_.at(*lanes[lane], i);
      for (int i = 0; i < b_.size(); ++i) b[lane / 4][column(i / each, i)] = b_.at(*lanes[lane], i);
    }
    const int per_result = std::max(32 / result_type_.width, 1);
    for (int lane = 0; lane < 32; ++lane) {
      u64 packed[4] = {};
      for (int i = 0; i < c_.size(); ++i) {
        double sum = c_.at(*lanes[lane], i);
        for (int k = 0; k < depth_; ++k)
          sum = __builtin_fma(a[lane / 4 + 8 * (i / 2)][k], b[lane % 4 * 2 + i % 2][k], sum);
        packed[i / per_result] |= bits_for(sum) << (i % per_result * result_type_.width);
      }
      for (std::size_t i = 0; i < results_.size(); ++i) lanes[lane]->set(results_[i], packed[i]);
    }
  }

 private:
  [[nodiscard]] u64 bits_for(double sum) const {
    if (!result_type_.is_real())
      return static_cast<s64>(saturates_ ? std::clamp<double>(sum, INT32_MIN, INT32_MAX) : sum);
    return result_type_.width == 32 ? same_bits<u64>(static_cast<float>(sum)) : bits_of(result_type_, sum);
  }

  int rows_;
  int depth_;
  bool saturates_;
  type result_type_{};
  std::vector<u32> results_;
  fragment a_, b_, c_;
};

}  // namespace

void add_matrix_opcodes(opcode_table& table) {
  table.insert({{"ldmatrix", move_matrices<false>}, {"stmatrix", move_matrices<true>}, {"movmatrix", transpose}});
  table["mma"] = [](decoder& d) { return by_one_lane(matrix_product{d}); };
}

}  // namespace interblock::sim::ptx
