#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <kit/runner.hpp>
#include <stdexcept>
#include <tessera/runtime.hpp>

#include "interrupts.hpp"
#include "output.hpp"
#include "progress_bar.hpp"

namespace tessera::kit {
namespace {

using AnyVariant = Variant<std::any>;

const AnyVariant& variant_named(const App& app, const std::string& name) {
  if (name.empty()) return app.variants.at(0);
  const auto found = std::ranges::find(app.variants, name, &AnyVariant::name);
  if (found != app.variants.end()) return *found;
  throw OptionError(fmt::format("{} has no variant '{}'; its variants are {}", app.name, name,
                                list_of(app.variants, &AnyVariant::name)));
}

void check_inputs(const App& app, const std::vector<std::string>& inputs) {
  if (inputs.empty() ? app.generate != nullptr : inputs.size() == app.inputs.size()) return;
  if (app.inputs.empty()) throw OptionError(fmt::format("{} reads no file", app.name));
  throw OptionError(
      fmt::format("{} takes {} for --input ({}), not {}", app.name,
                  app.inputs.size() == 1 ? "one file" : fmt::format("{} files", app.inputs.size()),
                  fmt::join(app.inputs, "; "), inputs.size()));
}

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Whether the run may do without devices: the user has named none, and there are CPU workers.
bool devices_are_optional(const Options& options) {
  const bool no_cpus = options.cpus ? options.cpus == 0 : variable("TESSERA_CPUS") == "0";
  return options.devices.empty() && variable("TESSERA_DEVICES").empty() && !no_cpus;
}

/// Lets the runtime refuse a mistyped policy or device now, and not after a long read.
void check_runtime_options(Options options) {
  if (options.scheduler.empty() && options.devices.empty()) return;
  if (devices_are_optional(options)) options.devices = "none";
  options.trace.clear();
  const Runtime trial(options);
}

class Runner final : public Run {
 public:
  Runner(const App& app, const Request& request)
      : app_(app), request_(request), bar_(request.show_progress) {}

  Result run() {
    const AnyVariant& variant = variant_named(app_, request_.variant);
    const Settings& settings = request_.settings;
    check_inputs(app_, settings.inputs);
    std::optional<Format<std::any>> format;
    if (!request_.output.empty()) format = format_for(app_, request_.output);
    check_destinations(request_);
    check_runtime_options(request_.runtime);

    bar_.begin(settings.inputs.empty() ? "generating" : "reading");
    std::any state = settings.inputs.empty() ? app_.generate(settings) : app_.load(settings);
    std::any problem = settings.check ? state : std::any();

    Result result{.app = app_.name, .variant = variant.name, .checked = settings.check};
    if (variant.plain) {
      result.seconds = time(variant, state);
      const Interrupts::Shield shield(interrupts_);
      leave_a_trace();
    } else {
      run_tasks(variant, state, result);
    }
    if (app_.figures) result.figures = app_.figures(state, result.seconds);
    if (settings.check) result.difference = check(state, std::move(problem));
    if (format && !result.difference) {
      bar_.begin("writing");
      save(*format, state, request_.output, interrupts_);
    }
    return result;
  }

  Runtime& runtime() override {
    if (runtime_ == nullptr) throw std::logic_error("a plain variant has no runtime");
    return *runtime_;
  }

  void progress(double done, double total) override {
    Interrupts::throw_if_pending();
    bar_.advance(done / total);
  }

 private:
  double time(const AnyVariant& variant, std::any& state) {
    bar_.begin(app_.name);
    const auto start = std::chrono::steady_clock::now();
    variant.run(state, *this);
    if (runtime_ != nullptr) runtime_->wait();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  void run_tasks(const AnyVariant& variant, std::any& state, Result& result) {
    Options options = request_.runtime;
    if (variant.worth_devices && devices_are_optional(options) && !variant.worth_devices(state)) {
      options.devices = "none";
    }
    const auto warm_up = [&] {
      if (!variant.warm_up) return;
      variant.warm_up(state, *runtime_);
      runtime_->wait();
    };
    bar_.begin("starting");
    const bool traced = !options.trace.empty();
    if (traced && variant.warm_up) {  // The trace is to show the run alone.
      Options untraced = options;
      untraced.trace.clear();
      with_runtime(untraced, warm_up);
    }
    with_runtime(options, [&] {
      if (!traced) warm_up();
      const std::size_t earlier_tasks = runtime_->task_count();
      result.seconds = time(variant, state);
      result.tasks = runtime_->task_count() - earlier_tasks;
      result.scheduler = runtime_->scheduler_name();
      for (const Worker worker : runtime_->machine().workers) {
        result.workers.push_back(worker.name());
      }
    });
  }

  void with_runtime(const Options& options, const std::function<void()>& body) {
    // Without a trace there is nothing to finish, so Ctrl-C need not wait for running tasks.
    std::optional<Interrupts::Shield> shield;
    if (!options.trace.empty()) shield.emplace(interrupts_);
    Runtime runtime(options);
    const auto use = [&](Runtime* current) {
      runtime_ = current;
      if (shield) shield->cancels(current);
    };
    if (shield) has_trace_ = true;
    use(&runtime);
    try {
      body();
    } catch (...) {
      // Collects the tasks' errors, which the destructor would print: the first one is on its way.
      runtime.cancel();
      try {
        runtime.wait();
      } catch (...) {  // See above.
      }
      use(nullptr);
      throw;
    }
    use(nullptr);
  }

  Difference check(const std::any& result, std::any problem) {
    bar_.begin("checking");
    if (app_.residual) return app_.residual(result, problem);
    variant_named(app_, "seq").run(problem, *this);
    return app_.compare(result, problem);
  }

  /// A run that submitted no task, or was stopped before it could, has a trace of no tasks.
  void leave_a_trace() {
    if (request_.runtime.trace.empty() || has_trace_.exchange(true)) return;
    const Runtime idle({.cpus = 1, .devices = "none", .trace = request_.runtime.trace});
  }

  void last_act() {
    bar_.clear();
    std::fputs("tessera: interrupted\n", stderr);
    try {
      leave_a_trace();
    } catch (const std::exception& error) {
      std::fprintf(stderr, "tessera: %s\n", error.what());
    }
  }

  const App& app_;
  const Request& request_;
  ProgressBar bar_;
  Runtime* runtime_ = nullptr;
  std::atomic<bool> has_trace_ = false;
  Interrupts interrupts_{[this] { last_act(); }};
};

}  // namespace

Result run(const App& app, Request request) {
  // Taken out of the environment, so that it is checked like --trace and only one runtime writes
  // it.
  if (request.runtime.trace.empty()) request.runtime.trace = variable("TESSERA_TRACE");
  unsetenv("TESSERA_TRACE");
  return Runner(app, request).run();
}

}  // namespace tessera::kit
