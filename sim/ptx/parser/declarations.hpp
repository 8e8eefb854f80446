// What the parsers of a module and of a function's body share.
#pragma once

#include "syntax.hpp"

namespace interblock::sim::ptx {

/// A number, with any sign.
term read_number(token_reader& tokens);

/// The attributes and the type that follow a state space. The result has no name yet, and the size of one element.
variable read_variable_type(token_reader& tokens, space where);
/// A name, and the sizes of an array.
variable read_variable(token_reader& tokens, variable of_type);

/// Gives the variable its offset behind `end`, which it then moves.
void place(variable& one, u64& end);

/// A variable or a function of the module, or else a plain name.
term term_in(const module& all, std::string_view name);

/// Gives the registers of a body, which are numbered as they come, their slots.
void assign_slots(function_body& body);

/// Call it before `assign_slots`, while each register has a number of its own.
void mark_effects(function_body& body);

}  // namespace interblock::sim::ptx
