// tessera new app NAME: writes a program to start from, with its CMake file.
#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <lab/command.hpp>
#include <lab/words.hpp>
#include <tessera/detail/library.hpp>
#include <tessera/error.hpp>
#include <tessera/system.hpp>

namespace tessera::lab {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view stencil_starter =
#include "stencil_port.inc"
    ;
constexpr std::string_view nbody_starter =
#include "nbody_port.inc"
    ;
constexpr std::string_view project =
#include "project.inc"
    ;

std::string for_cmake(const std::string& text) {
  std::string escaped;
  for (const char letter : text) {
    if (std::string_view("\\\"$;").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

void write_file(const fs::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

Answer new_app(const Call& call) {
  fs::path folder = call.arguments[0];
  if (!folder.has_filename()) folder = folder.parent_path();
  const std::string name = folder.filename();
  if (!is_plain_name(name)) {
    throw OptionError(
        fmt::format("'{}' cannot name an app. Use a letter, and then letters, digits, '-' and '_'",
                    call.arguments[0]));
  }
  const std::string& kind = call.settings.text("kind");
  const fs::path package = fs::path(detail::library_path()).parent_path() / "cmake" / "Tessera";

  // Making the folder claims the name, so nothing is ever replaced.
  std::error_code error;
  if (!fs::create_directory(folder, error)) {
    if (error && error != std::errc::file_exists)
      throw Error(fmt::format("cannot make {}: {}", folder.string(), error.message()));
    throw Error(folder.string() + " exists already. Choose another name, or remove it");
  }
  try {
    write_file(folder / "main.cpp", kind == "nbody" ? nbody_starter : stencil_starter);
    write_file(
        folder / "CMakeLists.txt",
        fmt::format(fmt::runtime(project), fmt::arg("name", name), fmt::arg("version", version()),
                    fmt::arg("package", for_cmake(package.lexically_normal()))));
  } catch (...) {
    fs::remove(folder / "main.cpp", error);
    fs::remove(folder, error);
    throw;
  }
  const fs::path build = folder / "build";
  return {.text = fmt::format("Wrote main.cpp and CMakeLists.txt in {0}. Build it and run it:\n"
                              "  cmake -S {0} -B {1}    # for a GPU, add -DWITH_CUDA=ON\n"
                              "  cmake --build {1}\n"
                              "  {2}\n",
                              for_a_shell(folder), for_a_shell(build), for_a_shell(build / name)),
          .json = Json::object({{"folder", folder.string()}, {"app", name}, {"kind", kind}})};
}

}  // namespace

Command new_app_command() {
  return {.name = "new app",
          .summary = "Write the folder NAME, a stencil or N-body program to start from",
          .arguments = {"NAME", "The program's name, after a folder if you like"},
          .options = {{.name = "kind",
                       .type = kit::Option::Type::text,
                       .help = "Which helper it uses",
                       .preset = "stencil",
                       .choices = {"stencil", "nbody"}}},
          .run = new_app};
}

}  // namespace tessera::lab
