// The words in which a report describes the faults of roles and clusters.
#pragma once

#include <interblock/placement/detail/cluster_exit.cuh>
#include <interblock/placement/roles.cuh>
#include <interblock/report/detail/interpreter.hpp>

namespace interblock::detail {

inline constexpr const char* has_a_bad_count = "\" has a role for no block, or for too many";

inline void explain_role(role_fault code, fault_record& record) {
  fault& f = record.what;
  f.object = "roles";
  if (code == role_fault::in_cluster)
    f.text = record.thread() +
             " played roles in a kernel that has cluster_shared, whose own play gives its blocks their roles";
  if (code != role_fault::other_grid) return;
  f.text = f.wanted == 0 ? concat("\"roles", has_a_bad_count)
                         : concat("the grid has ", f.seen, " blocks, but its roles are for a multiple of ", f.wanted);
}
inline const interpreter role_interpreter{role_fault::other_grid, explain_role};

/// The code `plain` only names the object.
inline void explain_cluster(cluster_fault code, fault_record& record) {
  fault& f = record.what;
  f.object = "cluster";
  if (code == cluster_fault::missing_block) record.say("waits for round ", f.wanted, " of cluster ", f.element);
  if (code == cluster_fault::other_call) {
    record.say("and another member made different calls in round ", f.wanted, " at cluster ", f.element,
               ": of another kind, type or ordering");
  }
  if (code != cluster_fault::other_shape) return;
  f.text = f.wanted == 0 ? concat("\"cluster", has_a_bad_count)
           : f.seen == 0 ? concat("the kernel runs without clusters", without_clusters)
                         : concat("the kernel's cluster_shared has ", f.wanted, " blocks, but its clusters have ",
                                  f.seen, "; use interblock::launch, or __cluster_dims__");
}
inline const interpreter cluster_interpreter{cluster_fault::plain, explain_cluster};

}  // namespace interblock::detail
