// Compiles a plug-in, or a program of one file, unless the cache has it.
//
// A *recipe* is the source's path, the compiler and the flags. For each recipe the cache keeps the
// list of files that the compiler read last time, NAME-RECIPE.inputs. The built file is named after
// the recipe and the contents of those files, so it never changes once it is there, and finding it
// needs no lock. Compiling takes turns on the list, so that many ranks compile once.
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iterator>
#include <optional>
#include <random>
#include <sstream>
#include <tessera/detail/child.hpp>
#include <tessera/detail/environment.hpp>
#include <tessera/detail/library.hpp>
#include <tessera/detail/user_cache.hpp>
#include <tessera/system.hpp>

#include "plugin.hpp"

namespace tessera::detail {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr std::size_t most_source_bytes = std::size_t{64} << 20U;
constexpr std::chrono::seconds compile_patience{600};
// The first error is the one to fix, and those that follow from it can run to thousands of lines.
constexpr int most_message_lines = 60;

Words words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

bool is_program(const std::string& path) { return access(path.c_str(), X_OK) == 0; }

/// CXX, or else the compiler that built the library, or else the system's.
Words compiler() {
  const std::string named = variable("CXX");
  if (named.find('/') != std::string::npos && is_program(named)) return {named};
  if (Words words = words_of(named); !words.empty()) return words;
  return {is_program(TESSERA_COMPILER) ? TESSERA_COMPILER : "c++"};
}

/// Changes when the program is upgraded, or its name comes to mean another.
std::string identity_of(const std::string& program) {
  std::string path = program;
  std::istringstream folders(variable("PATH"));
  for (std::string folder;
       path.find('/') == std::string::npos && std::getline(folders, folder, ':');) {
    if (is_program(folder + "/" + program)) path = folder + "/" + program;
  }
  struct stat status{};
  stat(path.c_str(), &status);
  return fmt::format("{} {} {}", path, status.st_size, status.st_mtime);
}

/// A build tree has a link to the headers beside the modules.
fs::path header_folder() {
  const fs::path beside = fs::path(library_path()).parent_path();
  const fs::path installed = (beside / TESSERA_TO_HEADERS).lexically_normal();
  for (const fs::path& folder : {beside / "tessera/include", installed}) {
    if (fs::exists(folder / "tessera/scheduler.hpp")) return fs::canonical(folder);
  }
  throw Error(
      fmt::format("cannot compile a plug-in: Tessera's headers are not in {}", installed.string()));
}

Words command_for(const std::string& source, const Words& flags, Product product) {
  Words words = compiler();
  const auto add = [&](const Words& more) { words.insert(words.end(), more.begin(), more.end()); };
  // Hidden, so that two plug-ins, or a plug-in and the program, may use one name for a class.
  add({"-O2", "-g1", "-Wall", "-fPIC", "-fvisibility=hidden", "-I", header_folder(), source});
  add(flags);
  add(words_of(variable("CXXFLAGS")));
  add({"-std=c++20", "-pthread", library_path()});
  if (product == Product::plugin) add({"-shared", "-Wl,-z,defs"});
  if (product == Product::program)
    add({"-Xlinker", "-rpath", "-Xlinker", fs::path(library_path()).parent_path()});
  return words;
}

/// The prerequisites in what `-MD` wrote, which is a rule for make.
Words prerequisites(std::string_view rule) {
  Words files(1);
  for (std::size_t at = rule.find(':') + 1; at < rule.size(); ++at) {
    const std::string_view two = rule.substr(at, 2);
    if (two == "\\ " || two == "\\#" || two == "\\:" || two == "$$") {
      files.back() += rule[++at];
    } else if (two == "\\\n" || rule[at] == ' ' || rule[at] == '\n') {
      files.emplace_back();
    } else {
      files.back() += rule[at];
    }
  }
  std::erase(files, "");
  return files;
}

std::string first_lines(const std::string& text) {
  std::size_t end = 0;
  for (int line = 0; line < most_message_lines && end < text.size(); ++line)
    end = std::min(text.find('\n', end), text.size() - 1) + 1;
  if (end < text.size()) return text.substr(0, end) + "(and more)";
  return text.substr(0, text.find_last_not_of('\n') + 1);
}

/// A private folder that goes when this does.
class Scratch {
 public:
  explicit Scratch(const fs::path& parent) : path_(parent / "tessera-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) {
      throw Error(fmt::format("cannot compile a plug-in in {}: {}", parent.string(),
                              std::generic_category().message(errno)));
    }
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    if (getpid() == owner_) fs::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
  pid_t owner_ = getpid();
};

class Recipe {
 public:
  Recipe(const std::string& source, const Words& flags, Product product)
      : source_(source), command_(command_for(source, flags, product)), product_(product) {
    std::string all =
        fmt::format("{}\n{}\n{}", version(), variable("CPATH"), variable("CPLUS_INCLUDE_PATH"));
    for (const std::string& word : compiler()) all += '\n' + identity_of(word);
    for (const std::string& word : command_) all += '\n' + word;
    // Flags may hold relative paths.
    if (!variable("CXXFLAGS").empty()) all += '\n' + fs::current_path().string();
    std::string stem = fs::path(source).stem().string().substr(0, 40);
    std::ranges::replace(stem, ':', '_');
    name_ = fmt::format("{}-{:016x}", stem, std::hash<std::string>{}(all));
  }

  [[nodiscard]] std::optional<std::string> find_in(const std::string& folder) const {
    try {
      std::string built =
          built_path(folder, prerequisites(read_whole_file(list_path(folder), most_source_bytes)));
      if (product_ == Product::plugin) inspect_plugin(built, built);
      if (product_ == Product::program && !is_program(built)) return std::nullopt;
      std::error_code ignored;
      for (const std::string& used : {built, list_path(folder)})
        fs::last_write_time(used, fs::file_time_type::clock::now(), ignored);
      return built;
    } catch (const Error&) {
      return std::nullopt;  // Missing or damaged, it has to be compiled.
    }
  }

  [[nodiscard]] std::string build_in(const std::string& folder) const {
    const FileLock turn(list_path(folder), compile_patience);
    if (std::optional<std::string> built = find_in(folder)) return *built;
    prune_cache(folder);
    // If a file is saved while the compiler runs, nobody knows which contents it read.
    for (std::string before;;) {
      const Scratch scratch(folder);
      const auto started = changed_at(scratch.path());
      const std::string rule = compile(scratch.path());
      const Words inputs = prerequisites(rule);
      std::string built = built_path(folder, inputs);
      const auto is_newer = [&](const std::string& file) { return changed_at(file) > started; };
      if (std::exchange(before, built) != built && std::ranges::any_of(inputs, is_newer)) continue;

      fs::rename(scratch.path() + "/built.so", built);
      AtomicFile list(list_path(folder));
      list.write(rule);
      list.commit();
      return built;
    }
  }

 private:
  static std::pair<long, long> changed_at(const std::string& file) {
    struct stat status{};
    stat(file.c_str(), &status);
    return {status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
  }

  [[nodiscard]] std::string list_path(const std::string& folder) const {
    return fmt::format("{}/{}.inputs", folder, name_);
  }

  [[nodiscard]] std::string built_path(const std::string& folder, Words inputs) const {
    inputs.push_back(source_);
    std::string hashes;
    for (const std::string& file : inputs) {
      // A rule for make cannot spell every name, and what cannot be read may have changed.
      const bool readable = access(file.c_str(), R_OK) == 0;
      hashes += fmt::format(
          "{:x} ", readable ? std::hash<std::string>{}(read_whole_file(file, most_source_bytes))
                            : std::random_device{}());
    }
    return fmt::format("{}/{}-{:016x}{}", folder, name_, std::hash<std::string>{}(hashes),
                       product_ == Product::plugin ? ".so" : ".out");
  }

  /// Leaves `built.so` in the folder, and returns the rule that lists its inputs.
  [[nodiscard]] std::string compile(const std::string& folder) const {
    Child child{.words = command_, .timeout = static_cast<double>(compile_patience.count())};
    child.words.insert(child.words.end(), {"-MD", "-MT", "built", "-MF", folder + "/inputs", "-o",
                                           folder + "/built.so"});
    ChildResult result;
    try {
      result = run_child(child);
    } catch (const Error& error) {
      throw Error(fmt::format("cannot compile {}: {}. Install a C++20 compiler, or name one in CXX",
                              source_, error.what()));
    }
    const std::string message = first_lines(result.errors + result.output);
    if (const std::string failure = result.failure(); !failure.empty()) {
      throw Error(fmt::format("{} does not compile:\n{}", source_,
                              message.empty() ? command_[0] + ": " + failure : message));
    }
    if (!message.empty()) std::fprintf(stderr, "%s\n", message.c_str());
    return read_whole_file(folder + "/inputs", most_source_bytes);
  }

  std::string source_;
  Words command_;
  Product product_;
  std::string name_;
};

}  // namespace

std::string compile_plugin(const std::string& source, const Words& flags, Product product) {
  const std::string text = read_whole_file(source, most_source_bytes);
  if (text.find('\0') != std::string::npos) {
    const bool utf16 = text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF");
    throw Error(fmt::format("{} is {}; save it as UTF-8", source,
                            utf16 ? "UTF-16 text" : "not plain text"));
  }

  const Recipe recipe(source, flags, product);
  if (const std::string cache = cache_folder(); !cache.empty()) {
    const std::string folder = cache + "/plug-ins";
    if (std::optional<std::string> built = recipe.find_in(folder)) return *built;
    std::error_code ignored;
    fs::create_directories(folder, ignored);
    if (access(folder.c_str(), W_OK | X_OK) == 0) return recipe.build_in(folder);
  }
  // With no cache to write to, it lasts as long as the process.
  static const Scratch own_cache(fs::temp_directory_path());
  return recipe.build_in(own_cache.path());
}

}  // namespace tessera::detail
