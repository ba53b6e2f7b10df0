// tessera new scheduler NAME: writes a policy to start from.
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <lab/command.hpp>
#include <lab/words.hpp>
#include <tessera/error.hpp>

namespace tessera::lab {
namespace {

constexpr std::string_view starter =
#include "starter.inc"
    ;

/// "my-fifo" gives "MyFifoPolicy", which no keyword or macro can be.
std::string class_for(const std::string& name) {
  std::string type;
  char before = '_';
  for (const char letter : name) {
    if (std::isalnum(letter) != 0)
      type += std::isalnum(before) != 0 ? letter : static_cast<char>(std::toupper(letter));
    before = letter;
  }
  return type + "Policy";
}

/// Claims the name and makes the file in one step, so nothing is ever replaced.
void write_new_file(const std::string& path, const std::string& text) {
  const auto cannot_write = [&](int error) {
    if (error == EEXIST) return Error(path + " exists already. Choose another name, or remove it");
    return Error(fmt::format("cannot write {}: {}", path, std::generic_category().message(error)));
  };
  std::FILE* file = std::fopen(path.c_str(), "wx");
  if (file == nullptr) throw cannot_write(errno);
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  if (std::fclose(file) == 0 && written) return;
  const int error = errno;
  std::remove(path.c_str());
  throw cannot_write(error);
}

Answer new_scheduler(const Call& call) {
  std::string path = call.arguments[0];
  if (!path.ends_with(".cpp")) path += ".cpp";
  const std::string name = std::filesystem::path(path).stem();
  if (!is_plain_name(name)) {
    throw OptionError(fmt::format(
        "'{}' cannot name a policy. Use a letter, and then letters, digits, '-' and '_'",
        call.arguments[0]));
  }

  write_new_file(path, replaced(replaced(std::string(starter), "starter", name), "StarterPolicy",
                                class_for(name)));
  return {.text = fmt::format("Wrote {0}. Change push and pop, and try it:\n"
                              "  tessera check {0}\n"
                              "  tessera run cholesky --scheduler {0}\n"
                              "  tessera compare {0}\n",
                              for_a_shell(path)),
          .json = Json::object({{"file", path}, {"scheduler", name}})};
}

}  // namespace

Command new_scheduler_command() {
  return {.name = "new scheduler",
          .summary = "Write NAME.cpp, a scheduling policy to start from",
          .arguments = {"NAME", "The policy's name, after a folder if you like"},
          .run = new_scheduler};
}

}  // namespace tessera::lab
