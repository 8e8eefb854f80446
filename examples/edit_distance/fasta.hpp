#pragma once

#include <cstddef>
#include <string>

namespace example {

/// The one sequence of a FASTA file, which may be gzipped, in upper case and without white space. It may be empty.
/// Throws if the file has no record or several, a character that is no letter, `*` or `-`, or more than `most` letters.
std::string read_fasta(const std::string& path, std::size_t most);

}  // namespace example
