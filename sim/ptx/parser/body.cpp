// Parses the body of a function, and resolves its names.
#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "declarations.hpp"

namespace interblock::sim::ptx {
namespace {

class body_parser {
 public:
  explicit body_parser(const function& owner) : owner_(owner), tokens_(owner.text, owner.line) {}

  function_body run() {
    body_.frame_bytes = owner_.is_kernel ? 0 : owner_.parameter_bytes;
    tokens_.expect("{");
    open_scope();
    for (const auto* list : {&owner_.parameters, &owner_.results}) {
      for (const variable& one : *list) declare(one);
    }
    frame_end_ = body_.frame_bytes;
    while (!scopes_.empty()) read_item();
    mark_effects(body_);
    assign_slots(body_);
    return std::move(body_);
  }

 private:
  /// As `%r<100>` declares them.
  struct register_range {
    u64 count;
    int width;
  };

  struct label_use {
    std::string_view name;
    std::size_t statement;
    std::size_t target;
  };

  /// What lies between two braces.
  struct name_scope {
    std::unordered_map<std::string_view, term> names;
    std::unordered_map<std::string_view, register_range> ranges;
    std::unordered_map<std::string_view, u32> labels;
    std::unordered_map<std::string_view, std::vector<std::string_view>> label_lists;
    std::vector<label_use> open_uses;
    u64 frame_start = 0;
  };

  void open_scope() { scopes_.emplace_back().frame_start = frame_end_; }

  void close_scope() {
    const name_scope inner = std::move(scopes_.back());
    scopes_.pop_back();
    frame_end_ = inner.frame_start;
    for (const label_use& use : inner.open_uses) {
      statement& branch = body_.statements[use.statement];
      if (const auto found = inner.labels.find(use.name); found != inner.labels.end()) {
        branch.targets[use.target] = found->second;
      } else if (scopes_.empty()) {
        throw syntax_error{branch.line, "there is no label " + std::string{use.name}};
      } else {
        scopes_.back().open_uses.push_back(use);
      }
    }
  }

  void read_item() {
    if (tokens_.take("{")) return open_scope();
    if (tokens_.take("}")) return close_scope();
    if (tokens_.take(";")) return;
    if (tokens_.take(".loc")) return read_location();
    if (tokens_.take(".pragma")) return tokens_.skip_past(";");
    if (tokens_.take(".reg")) return read_registers();
    if (tokens_.at_directive()) return read_variables();
    statement made;
    made.line = tokens_.line();
    if (tokens_.take("@")) made.guard = read_term();
    const std::string_view first = tokens_.word();
    tokens_.take(":") ? read_label(first) : read_statement(std::move(made), first);
  }

  void read_location() {
    const auto read_position = [&] {
      return std::array{tokens_.number(), tokens_.number(INT32_MAX), tokens_.number()};
    };
    const auto position = read_position();
    const location* inlined_at = nullptr;
    while (tokens_.take(",")) {
      if (tokens_.take("inlined_at")) {
        const auto outer = read_position();
        inlined_at = positions_[outer];
        if (inlined_at == nullptr)
          inlined_at = &body_.locations.emplace_back(location{outer[0], static_cast<int>(outer[1]), nullptr});
      } else {
        tokens_.expect("function_name"), tokens_.word();
        if (tokens_.take("+")) tokens_.number();
      }
    }
    if (position[1] == 0) return;  // the compiler knows no line
    source_ = positions_[position] =
        &body_.locations.emplace_back(location{position[0], static_cast<int>(position[1]), inlined_at});
  }

  term new_register(int width) {
    term made;
    made.is_predicate = width == 1;
    made.kind = width == 128 ? term::form::wide_slot : term::form::slot;
    made.slot = registers_++;
    return made;
  }

  void read_registers() {
    const variable of_type = read_variable_type(tokens_, space::local);
    if (of_type.bytes != of_type.element_type.bytes()) tokens_.fail("registers that are vectors are not implemented");
    const int width = of_type.element_type.width;
    do {
      const std::string_view name = tokens_.word();
      if (tokens_.take("<")) {
        scopes_.back().ranges[name] = {tokens_.number(), width};
        tokens_.expect(">");
      } else {
        scopes_.back().names[name] = new_register(width);
      }
    } while (tokens_.take(","));
    tokens_.expect(";");
  }

  void declare(const variable& one) {
    term& made = scopes_.back().names[one.name] = {};
    made.kind = term::form::variable;
    made.of_variable = &one;
  }

  void read_variables() {
    const std::optional<space> where = space_named(tokens_.peek().substr(1));
    if (where != space::local && where != space::parameter && where != space::shared)
      tokens_.fail_expecting("an instruction or a declaration");
    tokens_.next();
    variable of_type = read_variable_type(tokens_, *where);
    of_type.in_frame = where != space::shared;
    do {
      variable& one = body_.variables.emplace_back(read_variable(tokens_, of_type));
      if (one.in_frame) place(one, frame_end_);
      body_.frame_bytes = std::max(body_.frame_bytes, frame_end_);
      declare(one);
    } while (tokens_.take(","));
    tokens_.expect(";");
  }

  void read_label(std::string_view name) {
    if (tokens_.take(".callprototype") || tokens_.take(".calltargets")) return tokens_.skip_past(";");
    if (!tokens_.take(".branchtargets"))
      return void(scopes_.back().labels[name] = static_cast<u32>(body_.statements.size()));
    do scopes_.back().label_lists[name].push_back(tokens_.word());
    while (tokens_.take(","));
    tokens_.expect(";");
  }

  term resolve(std::string_view name) {
    if (name == "_") return {term::form::sink};
    if (name == "WARP_SZ") return {term::form::number, 0, 0, 32};
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    u64 number = UINT64_MAX;
    std::from_chars(name.begin() + digits, name.end(), number);
    for (auto inner = scopes_.rbegin(); inner != scopes_.rend(); ++inner) {
      if (const auto found = inner->names.find(name); found != inner->names.end()) return found->second;
      const auto range = inner->ranges.find(name.substr(0, digits));
      if (range != inner->ranges.end() && number < range->second.count)
        return inner->names[name] = new_register(range->second.width);
    }
    return term_in(*owner_.owner, name);
  }

  term read_term() {
    const bool is_negated = tokens_.take("!");
    term made = tokens_.at_word() ? resolve(tokens_.next()) : read_number(tokens_);
    while (tokens_.take("+") || tokens_.peek() == "-") made.number += read_number(tokens_).number;
    made.number += is_negated ? 1 : 0;
    return made;
  }

  argument read_argument() {
    argument made;
    made.is_address = tokens_.take("[");
    made.is_list = !made.is_address && tokens_.take("(");
    if (made.is_list && tokens_.take(")")) return made;
    const char* const end = made.is_address ? "]" : made.is_list ? ")" : tokens_.take("{") ? "}" : nullptr;
    // The coordinates of a tensor or a texture are a vector within an address.
    do tokens_.peek() == "{" ? void(tokens_.skip_braces()) : made.terms.push_back(read_term());
    while (tokens_.take(end != nullptr ? "," : "|"));
    if (end != nullptr) tokens_.expect(end);
    return made;
  }

  void add_targets(statement& made) {
    if (made.arguments.empty() || made.arguments.back().terms.size() != 1) tokens_.fail("a branch has no target");
    std::vector<std::string_view> names{made.arguments.back().terms[0].name};
    for (const name_scope& one : scopes_) {
      if (const auto found = one.label_lists.find(names[0]); found != one.label_lists.end()) names = found->second;
    }
    made.targets.resize(names.size());
    for (std::size_t i = 0; i < names.size(); ++i)
      scopes_.back().open_uses.push_back({names[i], body_.statements.size(), i});
  }

  void read_statement(statement made, std::string_view first) {
    for (std::string_view rest = first; !rest.empty();
         rest.remove_prefix(std::min(made.words.back().size() + 1, rest.size())))
      made.words.push_back(rest.substr(0, rest.find('.')));
    while (tokens_.at_directive()) made.words.push_back(tokens_.next().substr(1));
    if (tokens_.peek() != ";") {
      do made.arguments.push_back(read_argument());
      while (tokens_.take(","));
    }
    made.text = std::string_view(first.data(), tokens_.peek().data() - first.data());  // NOLINT: it has a size
    if (made.words[0] == "bra" || made.words[0] == "brx") add_targets(made);
    tokens_.expect(";");
    made.source = source_;
    made.owner = &owner_;
    body_.statements.push_back(std::move(made));
  }

  const function& owner_;
  token_reader tokens_;
  function_body body_;
  std::vector<name_scope> scopes_;
  u32 registers_ = 0;
  u64 frame_end_ = 0;
  const location* source_ = nullptr;
  std::map<std::array<u64, 3>, const location*> positions_;  // the latest location with a file, a line and a column
};

}  // namespace

const function_body& function::body() const {
  if (!parsed) parsed = std::make_unique<function_body>(body_parser{*this}.run());
  return *parsed;
}

}  // namespace interblock::sim::ptx
