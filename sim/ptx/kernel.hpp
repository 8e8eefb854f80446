// A module with its variables in device memory, and its kernels.
#pragma once

#include <set>

#include "../engine/call_stacks.hpp"
#include "machine.hpp"

namespace interblock::sim::ptx {

/// Throws `syntax_error`, as do its kernels.
class loaded_module {
 public:
  explicit loaded_module(std::string text);
  ~loaded_module();
  loaded_module(const loaded_module&) = delete;
  loaded_module& operator=(const loaded_module&) = delete;

  /// Null if there is none of that name.
  kernel* kernel_named(std::string_view name);
  /// Of a variable in global or constant memory; empty for any other.
  [[nodiscard]] span memory_of(const variable& one) const;

  const module syntax;

 private:
  void fill(const variable& one) const;

  std::map<const variable*, span> memory_;
  std::map<std::string_view, std::unique_ptr<kernel>> kernels_;
};

/// Where a shared variable lies depends on the kernel. So each kernel decodes the functions that it calls for itself.
class kernel {
 public:
  kernel(const loaded_module& owner, const function& entry);

  const routine& routine_of(const function& callee);
  /// The function with this address, if the kernel may call it.
  [[nodiscard]] const function* function_at(u64 address) const;
  /// In the variable's own state space, if the variable is defined.
  [[nodiscard]] std::optional<operand> address_of(const variable& one) const;

  [[nodiscard]] u64 static_shared_bytes() const { return dynamic_shared_at_ - reserved_shared_bytes; }
  /// The least address of shared memory that it may access.
  [[nodiscard]] u64 first_shared() const { return uses_reserved_shared_ ? 0 : reserved_shared_bytes; }
  /// As in the source.
  [[nodiscard]] std::string name() const;

  /// Completes a `call` that has its shape and its dynamic shared memory. It copies an argument for each parameter.
  void prepare(detail::kernel_call& call, const void* const* arguments, launch_options options);

  const function& entry;

 private:
  void reach(const function& one);

  const loaded_module& owner_;
  std::set<const function*> reached_;
  std::vector<const variable*> shared_variables_;
  std::map<const variable*, u64> shared_offsets_;
  u64 dynamic_shared_at_ = reserved_shared_bytes;
  bool uses_reserved_shared_ = false;
  std::map<const function*, routine> routines_;
};

std::string demangled(std::string_view symbol);

/// For the race checker. `code` is a `statement`.
std::optional<detail::source_line> find_source_line(const void* code);

}  // namespace interblock::sim::ptx
