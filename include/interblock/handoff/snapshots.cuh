// Records that change, and are never seen half written.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/core/enter.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock {
namespace detail {

enum class snapshot_fault : u32 { mixed = first_code("snapshots") };

}  // namespace detail

/// An array of records of a trivially copyable `T`. A record starts as zero bytes and keeps its value from launch to
/// launch. Takes 16 bytes of workspace for every 8 of `T` in each record, and 16 more.
///
/// Every word carries the number of its version, so a reader that finds one number in all words has that version whole.
/// All accesses are atomic, and a reader writes nothing.
template <class T, class Ordering = ordered>
class snapshots : public detail::object {
  static_assert(detail::standard::is_trivially_copyable_v<T>, "a record holds a trivially copyable value");
  static_assert(sizeof(T) <= detail::usize{1} << 20, "a record holds at most 1 MB");

  using form = detail::form;
  using tagged = detail::tagged;
  static constexpr bool publishes = detail::is_ordered<Ordering>::value;
  static constexpr detail::u32 words = detail::words_of<T>;

 public:
  /// Replaces record `i` with the `value` of the group's first thread. Waits for no other group. A record has one
  /// writer at a time, and a new one takes over through an ordered hand-off. Two may leave it mixed, which no reader
  /// accepts. Publishes, unless `message_only`: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void publish(const Group& group, detail::usize i, const T& value) const {
    detail::note_call(group, "snapshots::publish", i);
    if constexpr (publishes) group.sync();
    if (group.thread_rank() != 0 || !has(group, i)) return;
    const detail::u64 version = next_version(group, i);
    start_writing(version, i);
    tagged::write(at(group, i).value, value, version);
  }

  /// As `publish`, for a value in shared or global memory, which all threads of the group copy together.
  template <class Group>
  INTERBLOCK_DEVICE void publish_from(const Group& group, detail::usize i, const T* source) const {
    detail::note_call(group, "snapshots::publish_from", i);
    const detail::u32 first = group.thread_rank();
    const auto version = detail::agree<detail::u64, form::trying>(group, [&](detail::storage<detail::u64>& number) {
      if (!has(group, i)) return false;
      if (first == 0) number.value = next_version(group, i);
      return true;
    });
    if (version && first < words) {
      start_writing(version.value, i);
      tagged::write_together(group, at(group, i).value, source, version.value);
    }
    group.sync();  // the source may now change
  }

  /// Returns one whole version of record `i` to every thread of `group`, none older than the group has seen: as a `T`
  /// to a whole block, which ends if the wait gives up, and as an `outcome<T>` to a smaller group. Progress: it waits
  /// only for a writer that is at work, and starts again if a writer overtakes it. So a writer that never pauses can
  /// hold a reader up for as long as it writes. Sees, unless `message_only`: what the writer's group wrote before it
  /// published that version.
  template <class Group>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto read(const Group& group, detail::usize i) const {
    return detail::delivered<Group>(fetch<form::waiting>(group, i));
  }

  /// False if a writer was at work.
  template <class Group>
  INTERBLOCK_DEVICE outcome<T> try_read(const Group& group, detail::usize i) const {
    return fetch<form::trying>(group, i);
  }

  /// As `read`, into shared or global memory, where all threads of the group can then read the value.
  template <class Group>
  INTERBLOCK_DEVICE auto read_into(const Group& group, detail::usize i, T* target) const {
    return detail::delivered<Group>(
        outcome<void>{collect<form::waiting, T>(group, i, target, group.thread_rank(), group.size())});
  }

  /// If it returns false, `*target` holds parts of several versions.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_read_into(const Group& group, detail::usize i, T* target) const {
    return collect<form::trying, T>(group, i, target, group.thread_rank(), group.size());
  }

 private:
  friend class layout;
  using object::object;

  struct record {
    detail::u64 versions;  // how many were begun
    detail::u128 value[words];
  };

  /// A word, and the version that a thread found in it.
  struct sighting {
    detail::u32 word;
    detail::u64 version;
  };

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(detail::usize count) {
    return detail::footprint{"snapshots", sizeof(T), count * sizeof(record), 0};
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE record& at(const Group& group, detail::usize i) const {
    return persistent<record>(group)[i];
  }

  /// Relaxed: numbers need only be distinct. They are even if two writers collide, so a mixture never passes for whole.
  template <class Group>
  INTERBLOCK_DEVICE detail::u64 next_version(const Group& group, detail::usize i) const {
    const detail::u64 before = detail::platform::fetch_add_relaxed(&at(group, i).versions, 1);
    detail::show_progress(group);
    return before + 1;
  }

  static INTERBLOCK_DEVICE void start_writing(detail::u64 version, detail::usize i) {
    detail::chaos_delay(version, i);
    if constexpr (publishes) detail::platform::fence_release();  // edge "published": publishes to collect()
  }

  /// Each thread copies the words `first`, `first + stride`, ... into the `Target`, until all found the same version.
  template <form Form, class Target, class Group>
  INTERBLOCK_DEVICE bool collect(const Group& group, detail::usize i, void* target, detail::u32 first,
                                 detail::u32 stride) const {
    detail::note_call(group, "snapshots::read", i);
    if (!has(group, i)) return detail::conclude<Form>(group, false);
    const detail::u128* value = at(group, i).value;
    for (detail::u32 attempt = 1;; ++attempt) {
      sighting mine{first, 0};
      sighting other{0, 0};
      bool mixed = false;
      const auto leading = detail::agree<detail::u64, form::trying>(group, [&](detail::storage<detail::u64>& version) {
        detail::chaos_delay(epoch(group), ~i);
        INTERBLOCK_UNROLL
        for (detail::u32 w = first; w < words; w += stride) {
          const detail::u128 word = tagged::load(value + w);
          detail::pieces_of<Target>::write(target, w, tagged::piece(word));
          if (w == first) mine.version = tagged::tag(word);
          if (tagged::tag(word) != mine.version) other = {w, tagged::tag(word)}, mixed = true;
        }
        if (publishes && first < words) detail::platform::fence_acquire();  // edge "published": from start_writing()
        version.value = mine.version;
        return true;
      });
      if (!mixed && first < words && mine.version != leading.value) other = {0, leading.value}, mixed = true;
      if (!group.any(mixed)) return true;
      if (Form == form::trying) return false;
      // A reader that is overtaken again and again never waits long enough to hear an alarm.
      const bool alarmed = attempt % 64 == 0 && launch_failed(group);
      if (!detail::conclude(group, !alarmed && (!mixed || outlast(group, i, mine, other)))) return false;
    }
  }

  /// Two words differ, so the writer is about to change one of them. Waits for that.
  template <class Group>
  INTERBLOCK_DEVICE bool outlast(const Group& group, detail::usize i, sighting one, sighting other) const {
    const auto changed = [&](sighting seen) {
      return tagged::tag(tagged::load(at(group, i).value + seen.word)) != seen.version;
    };
    return detail::wait_in_thread(
        group, [&] { return changed(one) || changed(other); },
        [&] { return stall(detail::snapshot_fault::mixed, i, one.version, other.version); });
  }

  template <form Form, class Group>
  INTERBLOCK_DEVICE outcome<T> fetch(const Group& group, detail::usize i) const {
    if constexpr (detail::within_warp<Group>) {
      detail::storage<T> mine;
      const bool ok = collect<Form, T>(group, i, &mine, 0, 1);
      return {mine.value, ok};
    } else {
      // With a word to spare, so that a value of one word does not share the stage on which the versions are compared.
      detail::u64* stage = detail::shared_buffer<Group, words + 1>();
      const bool ok = collect<Form, detail::u64[words]>(group, i, stage, group.thread_rank(), group.size());
      return {detail::read_buffer<T>(stage).value, ok};
    }
  }
};

}  // namespace interblock
