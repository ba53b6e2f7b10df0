// The only file that includes CLI11, which is slow to compile.
#include "arguments.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cctype>
#include <tessera/error.hpp>

#include "help.hpp"
#include "view_options.hpp"

namespace tessera::cli {
namespace {

using Command = Arguments::Command;
using Type = kit::Option::Type;

const kit::Option cpus_option{.name = "cpus",
                              .help = "CPU workers, 0 for none (default: one a core)",
                              .least = 0,
                              .most = 4096};

const kit::Option frame_every_option{
    .name = "frame-every", .help = "With --frames: steps from one to the next", .preset = "1"};

const kit::Option checkpoint_every_option{
    .name = "checkpoint-every",
    .help = "With --checkpoint: steps from one to the next (default: by the clock)"};

/// CLI11's layout, with an option's value alone beside its name, and a usage in the right order.
class Layout : public CLI::Formatter {
 public:
  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_type_name().empty() ? "" : " " + option->get_type_name();
  }

  std::string make_usage(const CLI::App* command, std::string name) const override {
    const auto children = command->get_subcommands({});
    if (children.empty()) return Formatter::make_usage(command, name);
    std::string word = children.front()->get_group();  // "Apps" gives APP.
    word.pop_back();
    for (char& c : word) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
    return fmt::format("Usage: {} {} [OPTIONS]\n", name, word);
  }
};

/// An option with one value. If it is repeated, the last counts.
CLI::Option* add_text(CLI::App& command, const std::string& names, const std::string& value,
                      const std::string& help) {
  return command.add_option(names)->description(help)->type_name(value)->take_last();
}

CLI::Option* add_flag(CLI::App& command, const std::string& name, const std::string& help) {
  return command.add_flag(name)->description(help)->disable_flag_override();
}

std::vector<std::string> values_of(const CLI::Option* option) {
  // An empty value is most often a shell variable that was not set.
  if (std::ranges::count(option->results(), "") > 0)
    throw OptionError(fmt::format("{}: the value is empty; see --help", option->get_name()));
  return option->results();
}

std::string text_of(const CLI::App& command, const std::string& name) {
  const auto values = values_of(command.get_option(name));
  return values.empty() ? "" : values.back();
}

/// The path of a file to write, for which "-" is standard output.
std::string destination_of(const CLI::App& command, const std::string& name) {
  const std::string path = text_of(command, name);
  return path == "-" ? "/dev/stdout" : path;
}

std::vector<std::string> as_sources(std::vector<std::string> paths) {
  std::ranges::replace(paths, std::string("-"), "/dev/stdin");
  return paths;
}

void add_options(CLI::App& command, const std::vector<kit::Option>& options) {
  for (const kit::Option& option : options) {
    if (option.type == Type::flag) {
      add_flag(command, "--" + option.name, option.help);
    } else {
      const char letter = option.name == "output" ? 'o' : option.letter;
      add_text(command, (letter != 0 ? fmt::format("-{},--", letter) : "--") + option.name,
               value_name(command.get_name(), option), description_of(option));
    }
  }
}

kit::Settings settings_of(const CLI::App& command, const std::vector<kit::Option>& options) {
  kit::Settings settings(options);
  for (const kit::Option& option : options) {
    const std::string name = "--" + option.name;
    if (command.count(name) > 0) settings.set(option.name, text_of(command, name));
  }
  return settings;
}

void add_machine_options(CLI::App& command) {
  add_options(command, {cpus_option});
  add_text(command, "--devices", "LIST",
           "none, auto, or a list: cuda, cuda0,cuda2, cuda:memory=2G, cuda0:split=2");
}

Options machine_options_of(const CLI::App& command) {
  Options options{.devices = text_of(command, "--devices")};
  if (const kit::Settings settings = settings_of(command, {cpus_option}); settings.has("cpus")) {
    options.cpus = static_cast<int>(settings.integer("cpus"));
  }
  return options;
}

void add_json_flag(CLI::App& command, Arguments& arguments) {
  add_flag(command, "--json", "Print one JSON object and nothing else")
      ->each([&](const std::string&) { arguments.json = true; });
}

CLI::App& add_app(CLI::App& run, const kit::App& app, Arguments& arguments) {
  CLI::App& command = *run.add_subcommand(app.name, app.summary)->group("Apps")->footer("");
  CLI::Option* input =
      command.add_option("-i,--input")
          ->description(fmt::format("Where to read the problem: {}", fmt::join(app.inputs, "; ")))
          ->type_name(input_names(app))
          ->expected(1, -1)
          ->allow_extra_args();
  // A comma may be part of a name, so it separates only where several files are wanted.
  if (app.inputs.size() > 1 || app.last_input_repeats) input->delimiter(',');
  if (app.inputs.empty()) input->group("");
  add_text(command, "-o,--output", "FILE", output_description(app));
  add_options(command, app.options);
  CLI::Option* parameters = nullptr;
  if (!app.parameters.empty()) {
    parameters = command.add_option("PARAMETERS")
                     ->description(kit::parameter_names(app) + ", for the options of those names")
                     ->expected(0, -1)
                     ->allow_extra_args();
  }
  add_text(
      command, "--variant", "NAME",
      fmt::format("{} (default: {})", kit::list_of(app.variants, &kit::Variant<std::any>::name),
                  app.variants.at(0).name));
  add_text(command, "--scheduler", "POLICY",
           "A policy of `tessera list`, or FILE.cpp (default: auto)");
  add_machine_options(command);
  add_text(command, "--trace", "FILE", "Write a trace, for `tessera report`, `view` and `export`");
  CLI::Option* frames = add_text(command, "--frames", "FOLDER", "Write PNG frames as the app runs");
  add_options(command, {frame_every_option});
  CLI::Option* frame_every = command.get_option("--frame-every")->needs(frames);
  if (!app.picture) {
    frames->group("");
    frame_every->group("");
  }
  CLI::Option* checkpoint = add_text(command, "--checkpoint", "FOLDER",
                                     "Save checkpoints there, and resume from the newest");
  add_options(command, {checkpoint_every_option});
  CLI::Option* checkpoint_every = command.get_option("--checkpoint-every")->needs(checkpoint);
  if (!app.keep) {
    checkpoint->group("");
    checkpoint_every->group("");
  }
  CLI::Option* live = add_flag(command, "--live", "Watch, pause and steer the run in a window");
  add_flag(command, "--paused", "With --live: start paused")->needs(live);
  CLI::Option* check =
      add_flag(command, "--check",
               app.residual ? "Check the result's residual" : "Compare with the variant seq");
  CLI::Option* reference =
      add_text(command, "--reference", "FILE", "Compare with another program's output file");
  if (!app.reference) reference->group("");
  CLI::Option* check_access =
      add_flag(command, "--check-access", "Catch tasks that misdeclare their data (slow)");
  add_json_flag(command, arguments);

  command.callback([&command, &app, &arguments, input, parameters, check, check_access] {
    kit::Request request{
        .settings = settings_of(command, app.options),
        .variant = text_of(command, "--variant"),
        .output = destination_of(command, "--output"),
        .reference = text_of(command, "--reference"),
        .frames = text_of(command, "--frames"),
        .frame_every = settings_of(command, {frame_every_option}).integer("frame-every"),
        .runtime = machine_options_of(command)};
    if (request.frames == "-") throw OptionError("--frames takes a folder, not standard output");
    request.checkpoint = text_of(command, "--checkpoint");
    if (request.checkpoint == "-")
      throw OptionError("--checkpoint takes a folder, not standard output");
    if (const kit::Settings every = settings_of(command, {checkpoint_every_option});
        every.has("checkpoint-every")) {
      request.checkpoint_every = every.integer("checkpoint-every");
    }
    request.settings.inputs = as_sources(values_of(input));
    if (parameters != nullptr) {
      // Words straight after the last input file are parameters too.
      std::vector<std::string>& inputs = request.settings.inputs;
      const auto files = std::min(std::ssize(inputs), std::ssize(app.inputs));
      std::vector<std::string> words(inputs.begin() + files, inputs.end());
      inputs.resize(files);
      std::ranges::copy(values_of(parameters), std::back_inserter(words));
      kit::set_parameters(app, words, request.settings);
    }
    request.settings.check = check->count() > 0;
    request.live = command.count("--live") > 0;
    request.paused = command.count("--paused") > 0;
    request.runtime.scheduler = text_of(command, "--scheduler");
    request.runtime.trace = destination_of(command, "--trace");
    request.runtime.check_access = check_access->count() > 0;
    arguments.app = &app;
    arguments.request = std::move(request);
  });
  return command;
}

void add_trace_argument(CLI::App& command) {
  command.add_option("TRACE", "A file that --trace wrote")->required();
}

std::string trace_of(const CLI::App& command) {
  return as_sources({text_of(command, "TRACE")}).front();
}

void add_report(CLI::App& command, Arguments& arguments) {
  add_trace_argument(command);
  add_text(command, "-o,--html,--output", "FILE", "Also write an HTML page with the plots");
  add_json_flag(command, arguments);
  command.callback([&] {
    arguments.trace = trace_of(command);
    arguments.output = destination_of(command, "--html");
  });
}

const exports::Format& export_format(const std::string& name, const std::string& output) {
  for (const exports::Format& format : exports::formats) {
    if (name.empty() ? kit::extension_of(output) == format.extension : name == format.name) {
      return format;
    }
  }
  throw OptionError(
      fmt::format("{}; the formats are {}",
                  name.empty() ? "give --format" : fmt::format("there is no format '{}'", name),
                  kit::list_of(exports::formats, &exports::Format::name)));
}

void add_export(CLI::App& command, Arguments& arguments) {
  add_trace_argument(command);
  add_text(command, "--format", "NAME",
           fmt::format("{} (default: by the extension, {})",
                       kit::list_of(exports::formats, &exports::Format::name),
                       kit::list_of(exports::formats, &exports::Format::extension)));
  add_text(command, "-o,--output", "FILE", "Where to write it, or - for standard output (required)")
      ->required();
  add_json_flag(command, arguments);
  command.callback([&] {
    arguments.trace = trace_of(command);
    arguments.output = destination_of(command, "--output");
    arguments.format = &export_format(text_of(command, "--format"), arguments.output);
  });
}

void add_view(CLI::App& command, Arguments& arguments) {
  CLI::Option* traces = command.add_option("TRACE", "A trace, or two to compare")
                            ->expected(0, -1)
                            ->allow_extra_args();
  add_text(command, "-o,--png,--output", "FILE", "Draw the window into a file; needs no display");
  add_options(command, view_options());
  command.callback([&command, &view = arguments.view, traces] {
    view = view_of(settings_of(command, view_options()));
    view.traces = as_sources(values_of(traces));
    view.png = destination_of(command, "--png");
    if (view.traces.size() > 2) throw OptionError("view takes one trace, or two to compare");
    if (view.traces.empty() && !view.png.empty()) throw OptionError("--png needs a trace to draw");
  });
}

/// The subcommand for a name of one word or two.
CLI::App& add_lab_name(CLI::App& tessera, const lab::Command& lab) {
  const std::size_t space = lab.name.find(' ');
  if (space == std::string::npos) return *tessera.add_subcommand(lab.name, lab.summary);
  const std::string first = lab.name.substr(0, space);
  const std::string second = lab.name.substr(space + 1);
  const auto groups =
      tessera.get_subcommands([&](CLI::App* command) { return command->get_name() == first; });
  CLI::App& group = groups.empty() ? *tessera.add_subcommand(first) : *groups.front();
  std::string earlier = group.get_description();
  if (const auto last = earlier.rfind(" or "); last != std::string::npos)
    earlier.replace(last, 3, ",");
  group.require_subcommand(1)->description(groups.empty()
                                               ? fmt::format("Start a {} {}", first, second)
                                               : fmt::format("{} or {}", earlier, second));
  return *group.add_subcommand(second, lab.summary)->group("Kinds");
}

/// The app's name and what was given for it, less `--json` and the options of `lab`.
std::vector<std::string> run_words_of(const CLI::App& app, const lab::Command& lab) {
  std::vector<std::string> words{app.get_name()};
  for (const CLI::Option* option : app.get_options()) {
    const std::string name = option->get_single_name();
    if (option->count() == 0 || name == "json") continue;
    if (std::ranges::count(lab.options, name, &kit::Option::name) > 0) continue;
    if (option->nonpositional()) words.push_back(option->get_name());
    if (option->get_expected_max() > 0)
      words.insert(words.end(), option->results().begin(), option->results().end());
  }
  return words;
}

/// A command that takes a run repeats it, so its help leaves out the options of a single run.
void adapt_to_repeats(CLI::App& app, const lab::Command& lab) {
  for (const char* name : {"--output", "--trace", "--frames", "--frame-every", "--checkpoint",
                           "--checkpoint-every", "--live", "--paused"}) {
    app.get_option(name)->group("");
  }
  add_options(app, lab.options);
}

void add_lab(CLI::App& tessera, const lab::Command& lab, Arguments& arguments) {
  CLI::App& command = add_lab_name(tessera, lab);
  CLI::Option* words = nullptr;
  if (const lab::Arguments& wanted = lab.arguments; wanted.most != 0) {
    words = command.add_option(wanted.name)->description(wanted.help)->required(wanted.least > 0);
    if (wanted.most != 1) words->expected(wanted.least, wanted.most)->allow_extra_args();
  }
  add_options(command, lab.options);
  for (const std::string& name : lab.outputs) command.get_option("--" + name)->type_name("FILE");
  for (const std::string& name : lab.lists)
    command.get_option("--" + name)->type_name("LIST")->take_all();
  add_json_flag(command, arguments);
  command.footer(lab.footer)->callback([&command, &lab, &arguments, words] {
    const CLI::App& last = lab.takes_a_run ? *command.get_subcommands().at(0) : command;
    lab::Call call{.settings = settings_of(last, lab.options), .json = arguments.json};
    if (lab.takes_a_run) call.run_words = run_words_of(last, lab);
    if (words != nullptr) call.arguments = values_of(words);
    for (const std::string& name : lab.lists)
      call.lists[name] = values_of(command.get_option("--" + name));
    for (const std::string& name : lab.outputs) {
      if (call.settings.given(name)) call.settings.set(name, destination_of(command, "--" + name));
    }
    arguments.command = Command::lab;
    arguments.lab = &lab;
    arguments.call = std::move(call);
  });
}

/// Throws unless `word` is an option or one of the subcommands, which are called `kind`s.
void require_one_of(const CLI::App& parent, std::string_view word, std::string_view kind) {
  std::vector<std::string> names;
  for (const CLI::App* child : parent.get_subcommands({})) names.push_back(child->get_name());
  if (word == "-h" || word == "--help" || std::ranges::count(names, word) > 0) return;
  const std::string fault = word.empty() || word.starts_with('-')
                                ? fmt::format("name the {} first", kind)
                                : fmt::format("there is no {} '{}'", kind, word);
  throw OptionError(fmt::format("{}; the {}s are {}", fault, kind, fmt::join(names, ", ")));
}

}  // namespace

Arguments parse_arguments(int count, const char* const* words, const std::vector<kit::App>& apps,
                          const std::vector<lab::Command>& commands) {
  Arguments arguments;
  CLI::App tessera("Runs tiled programs as tasks on CPU cores and GPUs.", "tessera");
  tessera.require_subcommand(0, 1)->group("Commands")->formatter(std::make_shared<Layout>());
  tessera.set_version_flag("--version", fmt::format("tessera {}", version()));
  const auto add_command = [&](const char* name, Command which, const char* summary) -> CLI::App& {
    return *tessera.add_subcommand(name, summary)->preparse_callback([&, which](std::size_t) {
      arguments.command = which;
    });
  };

  CLI::App& run = add_command("run", Command::run, "Run an app");
  run.require_subcommand(1)->footer("`tessera run APP --help` gives the options.");

  add_json_flag(
      add_command("list", Command::list, "List the apps, their variants and the policies"),
      arguments);

  CLI::App& machine = add_command("machine", Command::machine, "Show workers, memories and links");
  add_machine_options(machine);
  add_text(machine, "-o,--output", "FILE", "Also write a platform file, for `tessera simulate`");
  add_json_flag(machine, arguments);
  machine.callback([&] {
    arguments.runtime = machine_options_of(machine);
    arguments.output = destination_of(machine, "--output");
  });

  add_report(add_command("report", Command::report, "Show where a traced run's time went"),
             arguments);
  add_view(add_command("view", Command::view, "Explore a trace in a window"), arguments);
  add_export(add_command("export", Command::export_trace, "Write a trace for other tools"),
             arguments);
  for (const lab::Command& lab : commands) add_lab(tessera, lab, arguments);

  std::vector<const char*> line(words, words + count);
  if (count > 1 && std::string_view(line[1]) == "help") {
    line.erase(line.begin() + 1);
    line.push_back("--help");
  }
  const auto word = [&](int index) { return std::string_view(index < count ? line[index] : ""); };
  if (word(1) != "--version") require_one_of(tessera, word(1), "command");
  const auto named = std::ranges::find(commands, word(1), &lab::Command::name);
  const bool lab_takes_a_run = named != commands.end() && named->takes_a_run;
  if (word(1) == "run" || lab_takes_a_run) {
    CLI::App& parent = *tessera.get_subcommand(line[1]);
    for (const kit::App& app : apps) {
      CLI::App& command = add_app(parent, app, arguments);
      if (lab_takes_a_run) adapt_to_repeats(command, *named);
    }
    require_one_of(parent, word(2), "app");
    // Parboil's command lines have -- before the parameters, even before those that are options.
    count -= static_cast<int>(std::erase(line, std::string_view("--")));
  }
  std::vector<std::string> program;
  for (const lab::Command& lab : commands) {
    if (lab.name.starts_with(std::string(word(1)) + ' ')) {
      require_one_of(*tessera.get_subcommand(line[1]), word(2), "kind");
    }
    const auto dashes = std::ranges::find(line, std::string_view("--"));
    if (lab.name != word(1) || !lab.takes_program || dashes == line.end()) continue;
    program.assign(dashes + 1, line.end());
    if (program.empty()) throw OptionError("name a program after --");
    line.erase(dashes, line.end());
    count = static_cast<int>(line.size());
  }
  try {
    tessera.parse(count, line.data());
  } catch (const CLI::Success& request_for_help) {
    std::ostringstream text;
    tessera.exit(request_for_help, text, text);
    return {.help = text.str()};
  } catch (const CLI::ExtrasError&) {  // Its own message gives the words backwards.
    throw OptionError(
        fmt::format("unexpected '{}'; see --help", fmt::join(tessera.remaining(true), " ")));
  } catch (const CLI::ParseError& error) {
    throw OptionError(fmt::format("{}; see --help", reworded(error.what())));
  }
  if (arguments.call) arguments.call->program = std::move(program);
  return arguments;
}

}  // namespace tessera::cli
