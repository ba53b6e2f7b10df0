// The tessera command: does what the arguments say, prints it, and chooses the exit status.
#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <lab/platforms.hpp>
#include <new>
#include <suite.hpp>
#include <system_error>
#include <tessera/runtime.hpp>
#include <tessera/system.hpp>

#include "arguments.hpp"
#include "show.hpp"

namespace tessera::cli {
namespace {

enum Status { done = 0, failed = 1, wrong_usage = 2 };

/// malloc reserves 64 MiB of address space for each thread, which a low `ulimit -v` cannot spare.
void share_one_heap_if_cramped() {
  constexpr rlim_t cramped = rlim_t{1} << 30U;
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur <= cramped)
    mallopt(M_ARENA_MAX, 1);
}

/// Messages quote files and arguments, whose control characters must not command the terminal.
std::string as_plain_text(std::string_view text) {
  std::string plain;
  unsigned char before = 0;
  for (const unsigned char byte : text) {
    const bool ascii_control = (byte < ' ' && byte != '\n') || byte == 0x7f;
    const bool latin_control = before == 0xc2 && byte >= 0x80 && byte < 0xa0;
    if (latin_control) plain.pop_back();
    if (ascii_control || latin_control) {
      plain += fmt::format("\\x{:02x}", byte);
    } else {
      plain += static_cast<char>(byte);
    }
    before = byte;
  }
  return plain;
}

void print(const std::string& text, std::FILE* stream = stdout) {
  if (std::fputs(text.c_str(), stream) == EOF || std::fflush(stream) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot print the result");
  }
}

Status complain(std::string_view message, Status status) {
  std::fprintf(stderr, "tessera: %s\n", as_plain_text(message).c_str());
  return status;
}

template <class Thing>
void show(const Thing& thing, const Arguments& arguments, std::FILE* stream = stdout) {
  print(arguments.json ? as_json(thing) : as_plain_text(as_text(thing)), stream);
}

/// Standard output, unless one of the command's files goes there.
std::FILE* summary_stream(const Arguments& arguments, const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    if (!kit::same_file(file, "/dev/stdout")) continue;
    if (!arguments.json) return stderr;
    throw OptionError("--json needs standard output to itself; write the file elsewhere");
  }
  return stdout;
}

Status run(const Arguments& arguments, kit::Job& job) {
  kit::Request request = arguments.request.value();
  std::FILE* const stream = summary_stream(arguments, {request.output, request.runtime.trace});
  request.show_progress = !arguments.json && isatty(STDERR_FILENO) != 0;
  const kit::Result result = kit::run(*arguments.app, std::move(request), job);
  if (!job.leads()) return done;
  show(result, arguments, stream);
  if (result.trace_error) complain(*result.trace_error + "; the result is not affected", failed);
  if (result.difference) complain("the check failed: " + *result.difference, failed);
  return result.trace_error || result.difference ? failed : done;
}

Status call_lab(const Arguments& arguments, const kit::Job& job) {
  lab::Call call = arguments.call.value();
  if (arguments.request) call.request = &*arguments.request;
  std::vector<std::string> files;
  for (const std::string& name : arguments.lab->outputs) {
    if (call.settings.has(name)) files.push_back(call.settings.text(name));
  }
  std::FILE* const stream = summary_stream(arguments, files);
  call.show_progress = !arguments.json && job.leads() && isatty(STDERR_FILENO) != 0;
  const lab::Answer answer = arguments.lab->run(call);
  if (!job.leads()) return done;
  print(arguments.json ? answer.json.dump() : as_plain_text(answer.text), stream);
  for (const std::string& complaint : answer.complaints) complain(complaint, failed);
  return static_cast<Status>(answer.status);
}

void show_machine(const Arguments& arguments, std::FILE* stream) {
  unsetenv("TESSERA_TRACE");  // Looking at the machine must not replace the last run's trace.
  kit::require_name_for(".json", "--output", arguments.output);
  const Runtime runtime(arguments.runtime);
  if (!arguments.output.empty()) {
    AtomicFile file(arguments.output);
    file.write(lab::platform_json(lab::platform_of(runtime.machine())));
    file.commit();
  }
  show(runtime.machine(), arguments, stream);
}

Status execute(int count, const char* const* words, kit::Job& job) {
  const std::vector<kit::App> suite = apps::suite();
  const std::vector<lab::Command> commands = lab::commands();
  const Arguments arguments = parse_arguments(count, words, suite, commands);
  job.require_same({{"the command", count > 1 ? words[1] : ""}});
  const bool for_all_ranks = arguments.command == Arguments::Command::run ||
                             (arguments.lab != nullptr && arguments.lab->on_all_ranks);
  if (!for_all_ranks) {
    if (!job.leads()) return done;
    job.hide_other_ranks();
  }
  std::FILE* const stream = summary_stream(arguments, {arguments.output});
  switch (arguments.command) {
    case Arguments::Command::help:
      print(arguments.help);
      break;
    case Arguments::Command::run:
      return run(arguments, job);
    case Arguments::Command::lab:
      return call_lab(arguments, job);
    case Arguments::Command::list:
      show(suite, arguments);
      break;
    case Arguments::Command::machine:
      show_machine(arguments, stream);
      break;
    case Arguments::Command::report:
      show(report_on_trace(arguments), arguments, stream);
      break;
    case Arguments::Command::export_trace:
      show(export_trace(arguments), arguments, stream);
      break;
    case Arguments::Command::view:
      view_traces(arguments);
      break;
  }
  return done;
}

/// For the exception that is being handled.
kit::Job::Ending ending_of_exception() {
  try {
    throw;
  } catch (const OptionError& error) {
    return {wrong_usage, error.what()};
  } catch (const std::bad_alloc&) {
    const auto limit = static_cast<double>(memory_limit());
    return {failed, "out of memory; this process can have " + format_bytes(limit)};
  } catch (const std::exception& error) {
    return {failed, error.what(), kit::Job::echoes_another_rank(error)};
  }
}

}  // namespace
}  // namespace tessera::cli

int main(int count, char** words) {
  namespace cli = tessera::cli;
  std::signal(SIGXFSZ, SIG_IGN);  // A file past its size limit is then an error like a full disk.
  cli::share_one_heap_if_cramped();
  tessera::kit::Job job;
  tessera::kit::Job::Ending ending;
  try {
    job.join();
    ending.status = cli::execute(count, words, job);
  } catch (const std::exception&) {
    ending = cli::ending_of_exception();
  }
  return job.end(ending, [](const std::string& message) { cli::complain(message, cli::failed); });
}
