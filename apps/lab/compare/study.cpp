#include "study.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <lab/platforms.hpp>
#include <lab/words.hpp>
#include <tessera/costs.hpp>
#include <tessera/detail/child.hpp>
#include <tessera/detail/library.hpp>
#include <tessera/plugin.hpp>
#include <tessera/system.hpp>

namespace tessera::lab::compare {
namespace {

namespace fs = std::filesystem;

constexpr int format_version = 1;
constexpr const char* description_name = "study.json";
constexpr const char* journal_name = "runs.jsonl";
constexpr std::uintmax_t largest_copy = std::uintmax_t{256} << 20U;

[[noreturn]] void cannot(std::string_view verb, const std::string& path) {
  throw Error(fmt::format("cannot {} {}: {}", verb, path, std::generic_category().message(errno)));
}

/// FNV-1a. It only has to notice that a file has been changed.
std::string hash_of(const std::vector<fs::path>& files) {
  std::uint64_t hash = 0xcbf29ce484222325;
  std::vector<char> piece(std::size_t{1} << 16U);
  for (const fs::path& path : files) {
    std::ifstream file(path, std::ios::binary);
    if (!file) cannot("read", path);
    if (!is_file(path))
      throw Error(path.string() + " is no regular file, and every run has to read it");
    while (file.read(piece.data(), std::ssize(piece)).gcount() > 0) {
      for (const char *byte = piece.data(), *end = byte + file.gcount(); byte != end; ++byte) {
        hash = (hash ^ static_cast<unsigned char>(*byte)) * 0x100000001b3;
      }
    }
  }
  return fmt::format("{:016x}", hash);
}

/// A plug-in's source, and the headers of its own that it includes in quotes.
void add_with_headers(const fs::path& source, std::vector<fs::path>& files) {
  if (std::ranges::count(files, source) > 0) return;
  files.push_back(source);
  std::ifstream file(source);
  for (std::string line; source.extension() != ".so" && std::getline(file, line);) {
    const Words pieces = split(line, '"');
    if (pieces.size() < 3 || pieces[0].find('#') >= pieces[0].find("include")) continue;
    const fs::path header = (source.parent_path() / pieces[1]).lexically_normal();
    if (is_file(header)) add_with_headers(header, files);
  }
}

/// As the shell would find it.
fs::path program_path(const std::string& name) {
  const char* const path = std::getenv("PATH");
  if (name.find('/') != std::string::npos || path == nullptr) return name;
  for (const std::string& folder : split(path, ':')) {
    fs::path file = fs::path(folder) / name;
    if (is_file(file) && access(file.c_str(), X_OK) == 0) return file;
  }
  throw Error(
      fmt::format("there is no program '{0}' in PATH; for one in this folder, write ./{0}", name));
}

/// The files of an input, its main one first. None for a shipped platform.
std::vector<fs::path> files_of(const Input& input, const std::string& source,
                               const Request& request) {
  if (input.role == "platform" && !is_file(source)) return {};
  const fs::path path =
      fs::absolute(input.role == "program" ? program_path(source) : fs::path(source))
          .lexically_normal();
  std::vector<fs::path> files;
  if (input.role == "policy") {
    add_with_headers(path, files);
    return files;
  }
  files.push_back(path);
  for (const std::string& subject : input.role == "input" ? request.single_subjects() : Words()) {
    const kit::App* app = app_named(subject);
    if (app == nullptr || app->companion.empty()) continue;
    if (const std::string beside = path.string() + app->companion; is_file(beside))
      files.emplace_back(beside);
  }
  return files;
}

fs::path common_folder(const std::vector<fs::path>& files) {
  fs::path folder = files.front().parent_path();
  for (const fs::path& file : files) {
    while (*file.lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  return folder;
}

/// What a launcher such as `numactl` or `mpirun` may be told to start.
void add_programs_among(const Words& command, const fs::path& folder,
                        std::vector<fs::path>& files) {
  for (std::size_t word = 1; word < command.size(); ++word) {
    const fs::path path = folder / command[word];
    std::string start(4, '\0');
    if (is_file(path)) std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
    if (start == "\177ELF" || start.starts_with("#!")) files.push_back(path);
  }
}

/// The variables that change what a plug-in's source is compiled to, as a shell would set them.
std::string compiler_variables() {
  Words set;
  for (const char* name : {"CXX", "CXXFLAGS"}) {
    const char* const value = std::getenv(name);
    if (value != nullptr && *value != '\0')
      set.push_back(fmt::format("{}={}", name, for_a_shell(value)));
  }
  return set.empty() ? "no CXX or CXXFLAGS" : fmt::to_string(fmt::join(set, " "));
}

std::string this_build() { return hash_of({detail::this_program(), detail::library_path()}); }

std::string this_machine() {
  const detail::ChildResult shown =
      detail::run_child({{detail::this_program(), "machine", "--json"}});
  if (shown.status != 0) throw Error("cannot look at this machine: " + shown.errors);
  const io::TextFile text("tessera machine", shown.output);
  const Json machine = Json::parse(text);
  Json::Array workers;
  for (const Json& worker : machine.at("workers").elements()) {
    workers.push_back(
        Json::object({{"name", worker.at("name")}, {"description", worker.at("description")}}));
  }
  utsname system{};
  uname(&system);
  return Json::object({{"host", system.nodename},
                       {"system", fmt::format("{} {}", system.sysname, system.release)},
                       {"workers", workers}})
      .dump(false);
}

/// A list that `run` would not understand is wrong usage, whereas a missing device fails only its
/// own cases. A program may have kinds of its own.
void check_devices(const Request& request) {
  if (!request.program.empty()) return;
  for (const std::string& devices : request.devices) {
    const detail::ChildResult shown =
        detail::run_child({{detail::this_program(), "machine", "--cpus=1",
                            "--devices=" + replaced(devices, "+", ",")}});
    if (shown.status == 2) throw OptionError(shown.complaint());
  }
}

std::string now() {
  std::array<char, 32> text{};
  const std::time_t time = std::time(nullptr);
  std::tm parts{};
  std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&time, &parts));
  return text.data();
}

std::string name_of(const Input& input) {
  return input.name + (input.role == "program" ? " (or a program among its arguments)" : "");
}

bool holds_study(const std::string& folder) { return is_file(fs::path(folder) / description_name); }

}  // namespace

Study Study::begin(const Request& request, const std::string& folder) {
  Study study;
  study.request_ = request;
  check_devices(request);
  study.working_folder_ = fs::current_path();
  study.settle(folder, [](const Input& input) { return input.name; });
  return study;
}

Study Study::resume(const std::string& folder) {
  Study study;
  study.folder_ = folder;
  study.read_description();
  const Locate saved = [&](const Input& input) { return study.locate(input); };
  study.plan_.emplace(study.request_, saved);
  study.open_journal();
  if (study.runs_left() == 0) return study;

  Study today;
  today.request_ = study.request_;
  today.working_folder_ = study.working_folder_;
  today.describe(saved);
  for (std::size_t i = 0; i < today.saved_.size(); ++i) {
    // A platform is saved in its full form, which differs from the file that it came from.
    if (today.saved_[i].input.role == "platform") today.saved_[i].hash = study.saved_.at(i).hash;
  }
  if (const std::string difference = today.difference_from(study); !difference.empty()) {
    throw Error(
        fmt::format("the study in {0} began with {1}, so new runs would not be comparable; "
                    "`tessera compare --rerun {2}` starts it anew",
                    folder, difference, for_a_shell(folder)));
  }
  study.built_ = today.built_;
  return study;
}

Study Study::rerun(const std::string& original, const std::string& folder) {
  Study old;
  old.folder_ = original;
  old.read_description();
  if (std::error_code absent; fs::equivalent(original, folder, absent)) {
    throw OptionError("a rerun needs a folder of its own");
  }
  Study study;
  study.request_ = old.request_;
  study.working_folder_ = old.working_folder_;
  study.settle(folder, [&](const Input& input) { return old.locate(input); });
  if (is_file(old.path(costs_name)) && !is_file(study.path(costs_name))) {
    if (study.machine_ == old.machine_) {
      write_costs(study.path(costs_name), read_costs(old.path(costs_name)));
    } else if (study.request_.costs == "frozen") {
      study.notes_.emplace_back(
          "The machine is not the original's, so it has its own cost models.");
    }
  }
  if (study.build_ != old.build_)
    study.notes_.emplace_back("This build of Tessera is not the original's.");
  if (study.compiler_ != old.compiler_)
    study.notes_.push_back("The original's plug-ins were compiled with " + old.compiler_ + ".");
  for (std::size_t i = 0; i < study.saved_.size(); ++i) {
    const Saved& saved = study.saved_[i];
    if (saved.input.role == "platform" || saved.hash == old.saved_.at(i).hash) continue;
    study.notes_.push_back(fmt::format("{} has changed since the original.", name_of(saved.input)));
  }
  return study;
}

std::string Study::path(const std::string& name) const { return fs::path(root_) / name; }

std::string Study::locate(const Input& input) const {
  const auto saved = std::ranges::find(saved_, input, &Saved::input);
  if (saved != saved_.end()) return path(saved->path);
  throw Error(
      fmt::format("{} does not list the {} {}", path(description_name), input.role, input.name));
}

std::size_t Study::runs_left() const {
  std::size_t all = 0;
  for (const Cell& cell : plan_->cells) all += cell.runs + cell.traced_runs;
  return all - runs_.size();
}

void Study::add(const Trial& trial, const Figures& figures) {
  Json values = Json::object({});
  for (const auto& [name, value] : figures) values.set(name, value);
  const std::string line = Json::object({{"cell", trial.cell},
                                         {"traced", trial.traced},
                                         {"repeat", trial.repeat},
                                         {"figures", values}})
                               .dump(false) +
                           "\n";
  if (std::fputs(line.c_str(), journal_.get()) == EOF || std::fflush(journal_.get()) != 0) {
    cannot("write", path(journal_name));
  }
  runs_[trial] = figures;
}

void Study::write(const std::string& name, std::string_view text) const {
  fs::create_directories(fs::path(path(name)).parent_path());
  AtomicFile file(path(name));
  file.write(text);
  file.commit();
}

void Study::read_description() {
  if (!holds_study(folder_)) throw Error(fmt::format("{} holds no {}", folder_, description_name));
  root_ = fs::absolute(folder_);
  const io::TextFile file(fs::path(folder_) / description_name);
  const Json saved = Json::parse(file);
  if (const Json& version = saved.at("version"); version.integer() != format_version) {
    version.fail(fmt::format("this study has version {}, and this Tessera reads version {}",
                             version.integer(), format_version));
  }
  request_ = Request::of(saved.at("request"));
  working_folder_ = saved.at("working_folder").text();
  build_ = saved.at("build").text();
  compiler_ = saved.at("compiler").text();
  machine_ = saved.at("machine").dump(false);
  for (const Json& input : saved.at("inputs").elements()) {
    saved_.push_back({{input.at("role").text(), input.at("name").text()},
                      input.at("hash").text(),
                      input.at("path").text()});
  }
}

/// Plans the study and finds out what identifies it. Nothing is written.
void Study::describe(const Locate& source) {
  plan_.emplace(request_, source);
  for (const std::string& policy : request_.policies) {
    const std::string file = plugin_file(policy);
    built_[policy] = file.empty()
                         ? policy
                         : built_scheduler(source({"policy", file})) + policy.substr(file.size());
    if (!file.empty() && !file.ends_with(".so")) compiler_ = compiler_variables();
  }
  for (const Input& input : plan_->inputs) {
    std::vector<fs::path> files = files_of(input, source(input), request_);
    if (input.role == "program") add_programs_among(request_.program, working_folder_, files);
    if (input.role == "costs") read_costs(files.front());
    const fs::path copy = fmt::format("inputs/{}", saved_.size() + 1);
    Saved& saved = saved_.emplace_back(Saved{input, hash_of(files), copy / "platform.json"});
    if (input.role == "platform") continue;
    // A program needs its libraries and files, so it stays where it is.
    const auto is_large = [](const fs::path& file) { return fs::file_size(file) > largest_copy; };
    const bool stays = input.role == "program" || std::ranges::any_of(files, is_large);
    saved.path =
        stays ? files.front() : copy / files.front().lexically_relative(common_folder(files));
  }
  build_ = this_build();
  machine_ = plan_->has_real_runs() ? this_machine() : "null";
}

/// Empty if runs of both can be put together.
std::string Study::difference_from(const Study& other) const {
  if (request_.json().dump() != other.request_.json().dump() ||
      saved_.size() != other.saved_.size()) {
    return "other settings";
  }
  for (std::size_t i = 0; i < saved_.size(); ++i) {
    if (saved_[i].hash != other.saved_[i].hash) return "another " + name_of(saved_[i].input);
  }
  if (compiler_ != other.compiler_) return "plug-ins compiled with " + other.compiler_;
  if (build_ != other.build_) return "another build of Tessera";
  return machine_ != other.machine_ ? "another machine" : "";
}

void Study::settle(const std::string& folder, const Locate& source) {
  describe(source);
  for (int number = 1;; ++number) {
    folder_ = folder.empty() ? fmt::format("study-{}", number) : folder;
    root_ = fs::absolute(folder_);
    // Of several studies that begin together, only one can make a numbered folder.
    std::error_code reported_later;
    const bool is_ours = folder.empty() ? fs::create_directory(root_, reported_later)
                                        : fs::is_directory(root_) && fs::is_empty(root_);
    if (is_ours || !fs::exists(root_)) return create(source);
    try {
      if (!holds_study(folder_))
        throw Error(folder_ + " is in use for something else; choose another --output");
      Study there;
      there.folder_ = folder_;
      there.read_description();
      if (const std::string difference = difference_from(there); !difference.empty()) {
        throw Error(
            fmt::format("{} holds a study with {}; choose another --output", folder_, difference));
      }
      open_journal();
      if (!folder.empty() || runs_left() > 0) return;
    } catch (const Error&) {
      if (!folder.empty()) throw;
    }
    runs_.clear();
    journal_.reset();
  }
}

void Study::create(const Locate& source) {
  std::error_code error;
  fs::create_directories(root_, error);
  if (error) throw Error(fmt::format("cannot make the folder {}: {}", folder_, error.message()));
  open_journal();
  Json::Array inputs;
  for (const Saved& saved : saved_) {
    inputs.push_back(Json::object({{"role", saved.input.role},
                                   {"name", saved.input.name},
                                   {"hash", saved.hash},
                                   {"path", saved.path}}));
    if (fs::path(saved.path).is_absolute()) continue;
    const fs::path copy = path(saved.path);
    fs::create_directories(copy.parent_path());
    if (saved.input.role == "platform") {
      write(saved.path, platform_json(load_platform(source(saved.input))));
      continue;
    }
    const std::vector<fs::path> files = files_of(saved.input, source(saved.input), request_);
    for (const fs::path& file : files) {
      const fs::path place =
          (copy.parent_path() / file.lexically_relative(files.front().parent_path()))
              .lexically_normal();
      fs::create_directories(place.parent_path());
      fs::copy_file(file, place);
    }
  }
  const io::TextFile machine("the machine", machine_);
  // Last, since it is what makes the folder a study.
  write(description_name, Json::object({{"version", format_version},
                                        {"tessera", version()},
                                        {"build", build_},
                                        {"compiler", compiler_},
                                        {"began", now()},
                                        {"working_folder", working_folder_},
                                        {"request", request_.json()},
                                        {"inputs", inputs},
                                        {"machine", Json::parse(machine)}})
                              .dump());
}

void Study::open_journal() {
  const std::string name = path(journal_name);
  journal_.reset(std::fopen(name.c_str(), "ae"));
  if (!journal_) cannot("write", name);
  if (flock(fileno(journal_.get()), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error(fmt::format("another `tessera compare` is at work in {}", folder_));
  }
  // A last line with no end was cut off by a crash or a full disk, and its run is made again.
  std::ifstream file(name, std::ios::binary);
  std::size_t whole_bytes = 0;
  std::size_t number = 0;
  for (std::string line; std::getline(file, line) && !file.eof(); whole_bytes += line.size() + 1) {
    const io::TextFile text(fmt::format("line {} of {}", ++number, name), line);
    const Json run = Json::parse(text);
    const Trial trial{static_cast<std::size_t>(run.at("cell").integer()),
                      run.at("traced").boolean(), static_cast<int>(run.at("repeat").integer())};
    const Cell* cell = trial.cell < plan_->cells.size() ? &plan_->cells[trial.cell] : nullptr;
    if (cell == nullptr || trial.repeat < 0 ||
        trial.repeat >= (trial.traced ? cell->traced_runs : cell->runs) ||
        (!trial.traced && run.at("figures").find("time") == nullptr)) {
      run.fail("the study has no such run");
    }
    Figures& figures = runs_[trial];
    for (const auto& [key, value] : run.at("figures").members()) figures[key] = value.number();
  }
  if (fs::file_size(name) != whole_bytes) fs::resize_file(name, whole_bytes);
}

}  // namespace tessera::lab::compare
