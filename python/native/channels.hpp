// The host's ends of channels, for messages of any size.
#pragma once

#include "conversions.hpp"
#include "objects.hpp"

namespace interblock::detail::python {

template <class End>
class sized_end : public End {
 public:
  sized_end(const reporter& owner, long long capacity, usize bytes, std::uintptr_t stream, const std::string& name)
      : End(owner.workspace_on_its_gpu(), capacity, words_for(bytes), stream_at(stream), name), bytes_(bytes) {}

  [[nodiscard]] nb::bytes ref() const { return bytes_from(view_of(this->ring_)); }

  bool send(const nb::bytes& message, bool waits) {
    std::vector<u64> pieces(this->words_);
    std::memcpy(pieces.data(), message.c_str(), std::min(message.size(), bytes_));
    const released_gil released;
    return this->put(waits ? form::waiting : form::trying, pieces.data());
  }

  std::optional<nb::bytes> receive(bool waits) {
    std::vector<u64> pieces(this->words_);
    if (const released_gil released; !this->get(waits ? form::waiting : form::trying, pieces.data()))
      return std::nullopt;
    return nb::bytes(pieces.data(), bytes_);
  }

 private:
  usize bytes_;
};

template <class End>
nb::class_<End> bind_end(nb::module_& module, const char* name) {
  return nb::class_<End>(module, name)
      .def(nb::init<const reporter&, long long, usize, std::uintptr_t, const std::string&>(), nb::keep_alive<1, 2>(),
           without_gil{})
      .def("ref", &End::ref)
      .def("close", [](End& self) { self.close(); })
      .def("reset", [](End& self) { self.reset(); }, without_gil{});
}

inline void bind_channels(nb::module_& module) {
  using sender = destroyed_without_gil<sized_end<host_sending_end<>>>;
  using receiver = destroyed_without_gil<sized_end<host_receiving_end<>>>;
  bind_end<sender>(module, "Sender").def("send", &sender::send);
  bind_end<receiver>(module, "Receiver").def("receive", &receiver::receive).def("ended", [](const receiver& self) {
    return self.ended();
  });
}

}  // namespace interblock::detail::python
