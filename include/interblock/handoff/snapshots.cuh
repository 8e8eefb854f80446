// Records that change, and are never seen half written.
//
// A record may be larger than any atomic access, so a reader can meet a writer in the middle of it. A record is
// therefore a run of tagged words, and each tag is the number of the version that the word belongs to. A reader that
// finds the same number in all words has that version whole. If two words differ, a writer is at work. The reader then
// waits until one of those two words changes, and reads the record again.
//
// Unlike in a seqlock, every access is atomic, so there is no data race. A reader writes nothing.
#pragma once

#include <interblock/core/detail/object.cuh>
#include <interblock/core/enter.cuh>
#include <interblock/transport/tagged_words.cuh>

namespace interblock {
namespace detail {

/// `wanted` and `seen` are two of the versions that the record holds.
enum class snapshot_fault : u32 { mixed = first_code("snapshots") };

}  // namespace detail

/// An array of records of a trivially copyable `T` of up to 1 MB. A record starts as zero bytes, and keeps its value
/// from launch to launch. Each takes 16 bytes of workspace for every 8 of `T`, and 16 more.
template <class T, class Ordering = ordered>
class snapshots : public detail::object {
  static_assert(detail::standard::is_trivially_copyable_v<T>, "a record holds a trivially copyable value");
  static_assert(sizeof(T) <= detail::usize{1} << 20, "a record holds at most 1 MB");

  using tagged = detail::tagged;
  static constexpr bool publishes = detail::is_ordered<Ordering>::value;
  static constexpr u32 words = detail::words_of<T>;

 public:
  /// Replaces record `i` with the `value` of the group's first thread. Waits for no other group. A record has one
  /// writer at a time, and a new writer takes over through an ordered hand-off. Two writers at once may leave a mixture
  /// of their values, which no reader accepts. Publishes, unless `message_only`: all that the group wrote before.
  template <class Group>
  INTERBLOCK_DEVICE void publish(const Group& group, usize i, const T& value) const {
    detail::note_call(group, "snapshots::publish", i);
    if constexpr (publishes) group.sync();
    if (group.thread_rank() != 0 || !has(group, i)) return;
    const u64 version = next_version(group, i);
    start_writing(version, i);
    tagged::write(at(group, i).value, value, version);
  }

  /// As `publish`, for a value in shared or global memory, which all threads of the group copy together.
  template <class Group>
  INTERBLOCK_DEVICE void publish_from(const Group& group, usize i, const T* source) const {
    detail::note_call(group, "snapshots::publish_from", i);
    detail::require_common(group, source);
    const auto version = detail::agree<u64, form::trying>(group, [&](detail::storage<u64>& number) {
      if (!has(group, i)) return false;
      if (group.thread_rank() == 0) number.value = next_version(group, i);
      return true;
    });
    if (version && static_cast<u32>(group.thread_rank()) < words) {
      start_writing(version.value, i);
      tagged::write_together(group, at(group, i).value, source, version.value);
    }
    group.sync();  // the source may now change
  }

  /// Returns one whole version of record `i` to every thread of `group`: as a `T` to a whole block, which ends if the
  /// wait gives up, and as an `outcome<T>` to a smaller group. The version is no older than any that the group has
  /// seen. Progress: a reader waits only for a writer that is at work, and starts again if a writer overtakes it. So a
  /// writer that never pauses can hold a reader up for as long as it writes. Sees, unless `message_only`: what the
  /// writer's group wrote before it published that version.
  template <class Group>
  INTERBLOCK_NODISCARD INTERBLOCK_DEVICE auto read(const Group& group, usize i) const {
    return detail::delivered<Group>(fetch<form::waiting>(group, i));
  }

  /// As `read`, but it looks once, and is false if a writer was at work.
  template <class Group>
  INTERBLOCK_DEVICE outcome<T> try_read(const Group& group, usize i) const {
    return fetch<form::trying>(group, i);
  }

  /// As `read`, into shared or global memory, where all threads of the group can then read the value.
  template <class Group>
  INTERBLOCK_DEVICE auto read_into(const Group& group, usize i, T* target) const {
    detail::require_common(group, target);
    return detail::delivered<Group>(outcome<void>{collect<form::waiting, T>(group, i, target)});
  }

  /// As `read_into`, but it looks once. If it returns false, `*target` holds parts of several versions.
  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE bool try_read_into(const Group& group, usize i, T* target) const {
    detail::require_common(group, target);
    return collect<form::trying, T>(group, i, target);
  }

 private:
  friend class layout;
  using object::object;

  struct record {
    u64 versions;  // how many were begun
    detail::u128 value[words];
  };

  /// A word of a record, and the version that a thread found in it.
  struct word_version {
    u32 word;
    u64 version;
  };

  static INTERBLOCK_HOST_DEVICE constexpr detail::footprint footprint(usize count) {
    return {"snapshots", sizeof(T), count * sizeof(record), 0};
  }

  template <class Group>
  [[nodiscard]] INTERBLOCK_DEVICE record& at(const Group& group, usize i) const {
    return persistent<record>(group)[i];
  }

  /// An atomic addition gives even two writers that collide different numbers, so a mixture of their words never passes
  /// for a whole version. Relaxed: the numbers need only be distinct.
  template <class Group>
  INTERBLOCK_DEVICE u64 next_version(const Group& group, usize i) const {
    const u64 before = detail::platform::fetch_add_relaxed(&at(group, i).versions, 1);
    detail::show_progress(group);
    return before + 1;
  }

  /// What a thread does before it writes words of a record.
  static INTERBLOCK_DEVICE void start_writing(u64 version, usize i) {
    detail::chaos_delay(version, i);
    if constexpr (publishes) detail::platform::fence_release();  // edge "published": publishes to collect()
  }

  /// Copies the record into a `Target`, again and again until all threads have found the same version in all their
  /// words. The threads share the words among them, unless `EachAll`: then each thread has a target of its own.
  template <form Form, class Target, bool EachAll = false, class Group>
  INTERBLOCK_DEVICE bool collect(const Group& group, usize i, void* target) const {
    detail::note_call(group, "snapshots::read", i);
    if (!has(group, i)) return detail::conclude<Form>(group, false);
    const u32 first = EachAll ? 0 : group.thread_rank();
    for (u32 attempt = 1;; ++attempt) {
      word_version mine{first, 0};
      word_version other{0, 0};  // a word whose version differs from `mine`, if the thread has found the record `mixed`
      bool mixed = false;
      const auto of_first_word = detail::agree<u64, form::trying>(group, [&](detail::storage<u64>& version) {
        detail::chaos_delay(epoch(group), ~i);
        INTERBLOCK_UNROLL
        for (u32 w = first; w < words; w += EachAll ? 1 : group.size()) {
          const detail::u128 word = tagged::load(at(group, i).value + w);
          detail::pieces_of<Target>::write(target, w, tagged::piece(word));
          if (w == first) mine.version = tagged::tag(word);
          if (tagged::tag(word) != mine.version) other = {w, tagged::tag(word)}, mixed = true;
        }
        if (publishes && first < words) detail::platform::fence_acquire();  // edge "published": from start_writing()
        version.value = mine.version;
        return true;
      });
      if (!mixed && first < words && mine.version != of_first_word.value)
        other = {0, of_first_word.value}, mixed = true;
      if (!group.any(mixed)) return true;
      if (Form == form::trying) return false;
      // A reader that is overtaken again and again never waits for long enough to look at the abort flag.
      const bool aborted = attempt % 64 == 0 && launch_failed(group);
      if (!detail::conclude(group, !aborted && (!mixed || wait_for_writer(group, i, mine, other)))) return false;
    }
  }

  /// Two words have different versions, so the writer is about to change one of them. A thread waits for that.
  template <class Group>
  INTERBLOCK_DEVICE bool wait_for_writer(const Group& group, usize i, word_version one, word_version other) const {
    const auto has_changed = [&](word_version seen) {
      return tagged::tag(tagged::load(at(group, i).value + seen.word)) != seen.version;
    };
    const auto describe = [&] { return stall(detail::snapshot_fault::mixed, i, one.version, other.version); };
    return detail::wait_in_thread(group, [&] { return has_changed(one) || has_changed(other); }, describe);
  }

  /// Reads the record into every thread's registers.
  template <form Form, class Group>
  INTERBLOCK_DEVICE outcome<T> fetch(const Group& group, usize i) const {
    if constexpr (detail::within_warp<Group>) {
      detail::storage<T> mine;
      const bool ok = collect<Form, T, /*EachAll=*/true>(group, i, &mine);
      return {mine.value, ok};
    } else {
      // `collect` compares versions in the shared buffer of one word. The spare word keeps a value of one word out of
      // that buffer.
      u64* buffer = detail::shared_buffer<Group, words + 1>();
      const bool ok = collect<Form, u64[words]>(group, i, buffer);
      return {detail::read_buffer<T>(buffer).value, ok};
    }
  }
};

}  // namespace interblock
