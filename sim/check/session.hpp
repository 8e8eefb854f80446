// The checker within one process: its settings, and where its findings go.
#pragma once

#include "../ptx/kernel.hpp"

namespace interblock::check {

/// Sets the simulator up at its first call, from the command's settings if there are any.
void start_session();
/// The same for a caller that takes the findings itself. No finding ends its process.
void begin_embedded_call();
/// Changes the settings that the JSON names. Throws for bad ones.
void configure(const std::string& settings_text);

/// Says how a launch of this kernel is to run.
sim::ptx::launch_options note_launch(const sim::ptx::kernel& code);

void note_failed_launch(const sim::ptx::kernel& code, const std::string& error);

/// The findings since the last call, as a list in JSON.
std::string take_findings();

/// Ends the process, which the checker cannot run.
[[noreturn]] void give_up(const std::string& reason);
/// The same, but a caller that takes the findings itself gets an exception.
[[noreturn]] void refuse(const std::string& reason);
/// As `give_up`, for a function of CUDA's, which was to return to `caller`.
[[noreturn]] void refuse_call(const char* name, const void* caller);

}  // namespace interblock::check
