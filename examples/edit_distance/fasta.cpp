#include "fasta.hpp"

#include <htslib/kseq.h>
#include <zlib.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <stdexcept>
#include <string_view>

/// kseq ends lines only at a line feed, and skips blank ones.
static int read_with_line_feeds(gzFile file, unsigned char* bytes, unsigned most) {
  const int count = gzread(file, bytes, most);
  std::replace(bytes, bytes + std::max(count, 0), '\r', '\n');
  return count;
}

KSEQ_INIT(gzFile, read_with_line_feeds)  // NOLINT: htslib's code

namespace example {

std::string read_fasta(const std::string& path, std::size_t most) {
  const auto problem = [&](const std::string& what) { return std::runtime_error(path + ": " + what); };
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file{gzopen(path.c_str(), "rb"), gzclose};
  if (!file) throw problem("cannot be opened");
  const std::unique_ptr<kseq_t, void (*)(kseq_t*)> reader{kseq_init(file.get()), kseq_destroy};

  constexpr int end_of_file = -1;
  const auto next_record = [&] {
    const int status = kseq_read(reader.get());
    int zlib_status = Z_OK;
    gzerror(file.get(), &zlib_status);
    if (status < end_of_file || zlib_status != Z_OK) throw problem("is damaged or cut short");
    return status != end_of_file;
  };
  if (!next_record()) throw problem("is not FASTA: no line starts with '>'");

  std::string letters;
  for (const unsigned char letter : std::string_view{reader->seq.s, reader->seq.l}) {
    if (std::isspace(letter) != 0) continue;
    if (std::isalpha(letter) == 0 && letter != '*' && letter != '-') {
      const std::string shown = std::isprint(letter) != 0 ? std::string{'\'', static_cast<char>(letter), '\''}
                                                          : "byte " + std::to_string(letter);
      throw problem("is not FASTA: " + shown + " after " + std::to_string(letters.size()) + " letters of the sequence");
    }
    letters.push_back(static_cast<char>(std::toupper(letter)));
  }
  if (next_record()) throw problem("has more than one sequence; put the one to compare into a file of its own");
  if (letters.size() > most) {
    throw problem("has " + std::to_string(letters.size()) + " letters, but the limit is " + std::to_string(most));
  }
  return letters;
}

}  // namespace example
