#include "output.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <tessera/error.hpp>
#include <tessera/plugin.hpp>

#include "pictures.hpp"
#include "problem_options.hpp"

namespace tessera::kit {
namespace {

namespace fs = std::filesystem;

// A larger picture is scaled down: few viewers open one, and encoding this takes seconds already.
constexpr Index longest_output_side = 8192;

/// Other programs go by these extensions, so an app's format for any name does not take them.
bool promises_a_format(std::string_view extension) {
  constexpr std::array known{".csv", ".jpeg", ".jpg", ".json", ".mtx", ".npy", ".npz"};
  return std::ranges::count(known, extension) > 0;
}

/// A pipe or a device. Opening or writing one can block for ever, and leaves no file behind.
bool is_stream(const std::string& path) {
  std::error_code missing;
  return fs::is_other(path, missing);
}

void check_destination(std::string_view option, const std::string& path,
                       const std::vector<std::string>& inputs) {
  if (path.empty()) return;
  spare_inputs(option, path, inputs);
  if (!is_stream(path)) {
    const AtomicFile trial(path);
    return;
  }
  // Not opened for a try, because whoever reads a pipe would take the close for its end.
  if (access(path.c_str(), W_OK) != 0) {
    throw Error(fmt::format("cannot write {}: {}", path, std::generic_category().message(errno)));
  }
}

/// The one name of the file that writing to a path will make, if it makes one.
fs::path file_made_by(const std::string& path) {
  if (is_stream(path)) return {};
  const std::string place = AtomicFile(path).place();
  return place.empty() ? fs::path() : fs::weakly_canonical(fs::absolute(place));
}

}  // namespace

bool same_file(const std::string& a, const std::string& b) {
  struct stat first{};
  struct stat second{};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino && !S_ISCHR(first.st_mode);
}

void spare_inputs(std::string_view option, const std::string& output,
                  const std::vector<std::string>& inputs) {
  for (const std::string& input : inputs) {
    if (!same_file(output, input)) continue;
    throw OptionError(
        fmt::format("{} {} would replace the input; choose another name", option, output));
  }
}

void require_apart(std::string_view option, const std::string& output,
                   std::string_view other_option, const std::string& other_output) {
  if (output.empty() || other_output.empty()) return;
  const fs::path made = file_made_by(output);
  if ((!made.empty() && made == file_made_by(other_output)) || same_file(output, other_output)) {
    throw OptionError(
        fmt::format("{} and {} are both {}; choose two names", option, other_option, output));
  }
}

void require_name_for(std::string_view extension, std::string_view option,
                      const std::string& output) {
  constexpr std::array also_known{".bmp", ".dax", ".dot", ".gif", ".html",
                                  ".pdf", ".png", ".stg", ".svg", ".xml"};
  const std::string given = extension_of(output);
  if (given == extension) return;
  if (!promises_a_format(given) && std::ranges::count(also_known, given) == 0) return;
  throw OptionError(
      fmt::format("{} cannot write {} files; end {} in {}", option, given, output, extension));
}

std::string extension_of(const std::string& path) {
  std::string extension = fs::path(path).filename();
  extension.erase(0, extension.rfind('.'));
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

std::vector<Format<std::any>> formats_of(const App& app) {
  auto formats = app.formats;
  if (app.picture && std::ranges::count(formats, ".png", &Format<std::any>::extension) == 0) {
    formats.push_back({".png", [&app](const std::any& state, const Write& write) {
                         write(draw(app, state, longest_output_side).png());
                       }});
  }
  return formats;
}

Format<std::any> format_for(const App& app, const std::string& output) {
  const auto formats = formats_of(app);
  if (formats.empty()) throw OptionError(fmt::format("{} writes no file", app.name));
  const std::string extension = extension_of(output);
  const auto found = std::ranges::find(formats, extension, &Format<std::any>::extension);
  if (found != formats.end()) return *found;
  if (extension.empty()) return formats.front();
  if (formats.front().extension == ".*") {
    if (!promises_a_format(extension)) return formats.front();
    throw OptionError(fmt::format("{} cannot write {} files; give {} another extension", app.name,
                                  extension, output));
  }
  throw OptionError(fmt::format("{} cannot write {}; its formats are {}", app.name, output,
                                list_of(formats, &Format<std::any>::extension)));
}

void check_destinations(const App& app, const Request& request) {
  std::vector<std::string> inputs = files_read(app, request.settings);
  inputs.push_back(request.reference);
  inputs.push_back(plugin_file(request.runtime.scheduler));
  if (const char* scheduler = std::getenv("TESSERA_SCHEDULER"))
    inputs.push_back(plugin_file(scheduler));
  check_destination("--output", request.output, inputs);
  check_destination("--trace", request.runtime.trace, inputs);
  require_apart("--output", request.output, "--trace", request.runtime.trace);
}

void save(const Format<std::any>& format, const std::any& state, const std::string& output,
          Interrupts& interrupts) {
  // Both begin with the first bytes, so that Ctrl-C need not wait for a picture to be encoded.
  std::optional<Interrupts::Shield> shield;
  std::optional<AtomicFile> file;
  const Write write = [&](std::string_view bytes) {
    if (!file) {
      if (!is_stream(output)) shield.emplace(interrupts);
      file.emplace(output);
    }
    Interrupts::throw_if_pending();
    file->write(bytes);
  };
  format.save(state, write);
  write("");
  file->commit();
}

bool make_room(const Request& request, const Error& error) {
  constexpr off_t least_worth_keeping = 1 << 16;
  const std::string_view cause = error.what();
  const auto says = [&](int code) {
    return cause.ends_with(std::generic_category().message(code));
  };
  if ((!says(ENOSPC) && !says(EDQUOT)) || is_stream(request.output)) return false;
  const std::string& path = request.runtime.trace;
  std::error_code ignored;
  const fs::path folder = fs::weakly_canonical(fs::absolute(request.output), ignored).parent_path();
  struct stat trace{};
  struct stat disk{};
  return stat(path.c_str(), &trace) == 0 && stat(folder.c_str(), &disk) == 0 &&
         S_ISREG(trace.st_mode) && trace.st_dev == disk.st_dev &&
         trace.st_size > least_worth_keeping && truncate(path.c_str(), trace.st_size / 2) == 0;
}

}  // namespace tessera::kit
