// Parses all of a module but the bodies of its functions.
#include <charconv>

#include "declarations.hpp"

namespace interblock::sim::ptx {
namespace {

class module_parser {
 public:
  explicit module_parser(module& into) : all_(into), tokens_(into.text, 1) {}

  void run() {
    tokens_.expect(".version");
    tokens_.next();
    while (!tokens_.peek().empty()) read_directive();
    if (all_.target == 0) tokens_.fail_expecting("`.target`");
  }

 private:
  void read_directive() {
    const bool is_extern = tokens_.take(".extern");
    while (tokens_.take(".visible") || tokens_.take(".weak") || tokens_.take(".common")) {
    }
    if (tokens_.take(".target")) return read_target();
    if (tokens_.take(".address_size")) return tokens_.expect("64");
    if (tokens_.take(".pragma")) return tokens_.skip_past(";");
    if (tokens_.take(".entry")) return read_function(true);
    if (tokens_.take(".func")) return read_function(false);
    if (tokens_.take(".file")) return read_file();
    if (tokens_.take(".section")) return tokens_.next(), void(tokens_.skip_braces());
    if (tokens_.take(".alias")) return read_alias();
    const std::optional<space> where = tokens_.at_directive() ? space_named(tokens_.peek().substr(1)) : std::nullopt;
    if (where != space::global && where != space::constant && where != space::shared)
      tokens_.fail_expecting("a declaration");
    tokens_.next();
    read_variables(*where, is_extern);
  }

  void read_target() {
    const std::string_view name = tokens_.peek();
    if (name.substr(0, 3) != "sm_" || std::from_chars(name.begin() + 3, name.end(), all_.target).ec != std::errc{})
      tokens_.fail_expecting("a target such as sm_90");
    do tokens_.word();
    while (tokens_.take(","));
  }

  void read_file() {
    const u64 number = tokens_.number();
    std::string& path = all_.files[number] = tokens_.string();
    if (tokens_.peek().substr(0, 1) == "\"") path += "/" + tokens_.string();
    while (tokens_.take(",")) tokens_.number();
  }

  void read_alias() {
    const std::string_view name = tokens_.word();
    tokens_.expect(",");
    all_.aliases[name] = tokens_.word();
    tokens_.expect(";");
  }

  void read_variables(space where, bool is_extern) {
    variable of_type = read_variable_type(tokens_, where);
    of_type.is_extern = is_extern;
    do {
      variable read = read_variable(tokens_, of_type);
      variable& one = all_.variables[read.name] = read;
      if (tokens_.take("=")) read_initial_value(one);
    } while (tokens_.take(","));
    tokens_.expect(";");
  }

  void read_initial_value(variable& one) {
    const bool is_array = tokens_.take("{");
    do one.initial.push_back(read_element());
    while (is_array && tokens_.take(","));
    if (is_array) tokens_.expect("}");
    const u64 bytes = one.initial.size() * one.element_type.bytes();
    if (one.element_type.width > 64 || (one.bytes != 0 && bytes > one.bytes))
      tokens_.fail("an initial value is too long");
    one.bytes = std::max(one.bytes, bytes);
  }

  /// A number, an address, or `mask(address)`.
  variable::element read_element() {
    if (tokens_.at_word()) return {read_address(), ~u64{0}};
    const term number = read_number(tokens_);
    if (!tokens_.take("(")) return {number, ~u64{0}};
    if (number.number == 0) tokens_.fail("a mask is 0");
    const term masked = tokens_.at_word() ? read_address() : read_number(tokens_);
    return tokens_.expect(")"), variable::element{masked, number.number};
  }

  term read_address() {
    const bool is_generic = tokens_.take("generic");
    if (is_generic) tokens_.expect("(");
    term made = term_in(all_, tokens_.word());
    if (made.kind == term::form::name || (made.of_variable != nullptr && made.of_variable->where == space::shared))
      tokens_.fail("an initial value has the address of " + std::string{made.name} + ", which is unknown");
    if (is_generic) tokens_.expect(")");
    if (tokens_.take("+")) made.number = read_number(tokens_).number;
    return made;
  }

  void read_parameters(function& owner, std::vector<variable>& list) {
    if (!tokens_.take("(") || tokens_.take(")")) return;
    do {
      tokens_.expect(".param");
      variable& one = list.emplace_back(read_variable(tokens_, read_variable_type(tokens_, space::parameter)));
      one.in_frame = !owner.is_kernel;
      place(one, owner.parameter_bytes);
    } while (tokens_.take(","));
    tokens_.expect(")");
  }

  function::extent read_extent() {
    function::extent sides{1, 1, 1};
    for (u32& side : sides) {
      side = static_cast<u32>(tokens_.number(1 << 16));
      if (!tokens_.take(",")) break;
    }
    return sides;
  }

  void read_limit(function& made) {
    if (tokens_.take(".maxntid")) {
      const function::extent sides = read_extent();
      made.most_threads = std::min(made.most_threads, u64{sides[0]} * sides[1] * sides[2]);
    } else if (tokens_.take(".reqntid")) {
      made.required_block = read_extent();
    } else if (tokens_.take(".reqnctapercluster")) {
      made.required_cluster = read_extent();
    } else if (tokens_.take(".minnctapersm") || tokens_.take(".maxnreg") || tokens_.take(".maxclusterrank")) {
      tokens_.number();
    } else if (tokens_.take(".pragma")) {
      tokens_.skip_past(";");
    } else if (!tokens_.take(".noreturn") && !tokens_.take(".explicitcluster")) {
      tokens_.fail_expecting("a function's body");
    }
  }

  void read_function(bool is_kernel) {
    function made;
    made.owner = &all_;
    made.is_kernel = is_kernel;
    if (!is_kernel) read_parameters(made, made.results);
    made.name = tokens_.word();
    read_parameters(made, made.parameters);
    while (tokens_.at_directive()) read_limit(made);
    made.line = tokens_.line();
    if (!tokens_.take(";")) made.text = tokens_.skip_braces();
    if (function& known = all_.functions[made.name]; known.text.empty()) known = std::move(made);
  }

  module& all_;
  token_reader tokens_;
};

}  // namespace

module::module(std::string ptx) :text(std::move(ptx)) { module_parser{*this}.run(); }

}  // namespace interblock::sim::ptx
