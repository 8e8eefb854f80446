// How a primitive supplies the words for its own faults, so that no lower layer has to know them.
#pragma once

#include <utility>

#include <interblock/report/detail/fault_record.hpp>

namespace interblock::detail {

/// Puts the faults with the codes of one primitive into words. The primitive defines an inline variable of this type,
/// which adds itself to the program's list before `main` starts:
///
///     inline void explain_latch(latch_fault code, fault_record& record) { record.say("waits for a latch"); }
///     inline const interpreter latch_interpreter{latch_fault::closed, explain_latch};
class interpreter {
 public:
  template <class Code>
  interpreter(Code any_code, void (*function)(Code, fault_record&))
      : family_(static_cast<u32>(any_code) >> 8),
        explain_(reinterpret_cast<void (*)()>(function)),
        call_([](void (*stored)(), fault_record& record) {
          reinterpret_cast<decltype(function)>(stored)(static_cast<Code>(record.code), record);
        }) {}

  /// Calls the interpreter for the record's code. Returns how many have that code, which is 1 unless it is 0.
  static int explain(fault_record& record) {
    int found = 0;
    for (const interpreter* one = latest; one != nullptr; one = one->earlier_) {
      if (one->family_ == record.code >> 8 && found++ == 0) one->call_(one->explain_, record);
    }
    return found;
  }

 private:
  static inline const interpreter* latest = nullptr;

  u32 family_;
  void (*explain_)();
  void (*call_)(void (*)(), fault_record&);
  const interpreter* earlier_ = std::exchange(latest, this);
};

/// Restates the faults of one object in the terms of its owner, who has tables that the log lacks.
struct object_interpreter {
  virtual ~object_interpreter() = default;
  virtual void restate(fault_record& record) const = 0;
};

}  // namespace interblock::detail
