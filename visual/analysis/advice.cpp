// Chooses the likeliest remedy for a run's lost time. docs/report.md lists the rules in this order.
#include <algorithm>
#include <cmath>
#include <optional>

#include "parts.hpp"
#include "words.hpp"

namespace tessera::analysis {
namespace {

// A run that loses no more of its makespan is near its bound.
constexpr double small_loss = 0.1;
// Fewer short tasks than this are not worth a change.
constexpr std::size_t many_tasks = 100;
// The most seconds of workers' time that handing over a task explains: on cores, for each core that
// waits for one submitter, and on a device. More is the system's doing, or the policy's.
constexpr double handover = 5e-6;
constexpr double handover_a_worker = 0.5e-6;
constexpr double launch = 50e-6;
// Kinds of worker whose times for a kernel differ less than this count as equals.
constexpr double much_faster = 5;

std::string share(double part, double whole) {
  return std::to_string(std::lround(whole > 0 ? 100 * part / whole : 0)) + "%";
}

std::string in_quotes(std::string_view name) { return '\'' + label(name) + '\''; }

class Adviser {
 public:
  Adviser(const Report& report, const Survey& survey, double tail)
      : report_(report), survey_(survey), lost_(report.lost), tail_(tail) {}

  [[nodiscard]] Advice advise() const {
    if (!report_.has_times()) {
      return {
          Remedy::simulate,
          "Give this trace to 'tessera simulate' to see how a policy would schedule its tasks."};
    }
    if (report_.work == 0) return {Remedy::none, "The trace holds no work to advise on."};
    const Cause cause = *std::ranges::max_element(causes, {}, [&](Cause c) { return lost_[c]; });
    const bool near_bound = lost_.total <= small_loss * report_.makespan;
    if (report_.scheduler == "none") return near_bound ? nothing() : by_hand();
    const bool held_up = !near_bound && (cause == Cause::submission || cause == Cause::transfers ||
                                         cause == Cause::messages);
    if (!held_up && survey_.short_tasks >= many_tasks &&
        seconds(survey_.short_work) >= report_.work / 2) {
      return short_tasks();
    }
    if (const std::optional<Advice> advice = faster_kind(near_bound, cause)) return *advice;
    if (near_bound) return nothing();
    if (const std::optional<Advice> advice = uneven_ranks()) return *advice;
    switch (cause) {
      case Cause::dependencies:
        return report_.critical_path >= lost_.running ? chain() : priorities();
      case Cause::imbalance:
        return tail_ > lost_[cause] / 2 ? long_tail() : mapping();
      case Cause::transfers:
        return transfers();
      case Cause::messages:
        return messages();
      case Cause::submission:
        return submission();
      case Cause::overhead:
        break;
    }
    if (report_.run_kind == Trace::RunKind::simulated) return held_back();
    const auto workers = static_cast<double>(lost_.workers);
    const double usual =
        std::max(core_type_named(lost_.kind) >= 0 ? handover : launch, handover_a_worker * workers);
    if (lost_[cause] * workers <= usual * static_cast<double>(report_.tasks)) {
      const bool mostly_short = survey_.short_tasks >= std::max(many_tasks, report_.tasks / 2);
      return mostly_short ? short_tasks() : overhead();
    }
    // A policy is locked as a rule, so while one worker is in it the others wait too.
    return policy_seconds() >= lost_[cause] / 2 ? slow_policy() : slow_starts();
  }

 private:
  [[nodiscard]] std::string cost(Cause cause) const {
    return share(lost_[cause], report_.makespan) + " of the run";
  }
  [[nodiscard]] double mean_task() const {
    return report_.work / static_cast<double>(report_.tasks - report_.cancelled);
  }

  [[nodiscard]] double policy_seconds() const {
    const auto found = std::ranges::find(report_.counters, "policy_seconds", &Counter::name);
    return found != report_.counters.end() && std::isfinite(found->value) ? found->value : 0;
  }

  [[nodiscard]] Advice nothing() const {
    const KernelStatistics& kernel = *std::ranges::max_element(
        report_.kernels, {},
        [&](const KernelStatistics& one) { return one.kind == lost_.kind ? one.total : 0; });
    return {Remedy::none, "The run is near its bound: " + mean_worker(lost_) + " ran tasks for " +
                              share(lost_.running, report_.makespan) +
                              " of it, so only more workers or quicker kernels, above all " +
                              in_quotes(kernel.name) + ", will gain much."};
  }

  /// Of marks, no policy chose the order, and the trace does not say what they waited for.
  [[nodiscard]] Advice by_hand() const {
    return {Remedy::better_mapping,
            "The schedule is the program's own, and " + mean_worker(lost_) +
                " was outside its marks for " + share(lost_.total, report_.makespan) +
                " of the run: share the tiles more evenly, let a free thread take the next one, "
                "or wait at fewer barriers."};
  }

  [[nodiscard]] Advice short_tasks() const {
    return {Remedy::larger_tiles,
            "The tiles are too small: " + counted(survey_.short_tasks, "task") + " took " +
                duration(seconds(survey_.short_work) / static_cast<double>(survey_.short_tasks)) +
                " on average, too little to gain from another core, so use larger tiles or "
                "otherwise give each task 10 us of work or more."};
  }

  [[nodiscard]] Advice overhead() const {
    return {Remedy::larger_tiles,
            "The tiles are too small: tasks took " + duration(mean_task()) +
                " on average and handing them over cost " + cost(Cause::overhead) +
                ", so use larger tiles or otherwise give each task more work."};
  }

  [[nodiscard]] Advice held_back() const {
    return {Remedy::eager_policy,
            "Workers stood idle while a task that they went on to run was ready, which cost " +
                cost(Cause::overhead) + ": the policy " + in_quotes(report_.scheduler) +
                " held tasks back, or handing them over is dear on this platform, so try a policy "
                "that starts them at once."};
  }

  [[nodiscard]] Advice slow_policy() const {
    return {Remedy::quicker_policy,
            "The policy " + in_quotes(report_.scheduler) + " took " +
                duration(policy_seconds() / static_cast<double>(report_.tasks)) +
                " a task to decide, and waiting for it cost up to " + cost(Cause::overhead) +
                ": make its push and pop cheaper, or give each task more work."};
  }

  [[nodiscard]] Advice slow_starts() const {
    if (core_type_named(lost_.kind) < 0) {
      return {Remedy::quicker_starts,
              "The device was slow to start tasks that were ready, which cost " +
                  cost(Cause::overhead) +
                  ": its first use, and pinning each array at its first copy, take such time, so "
                  "attach data once and reuse it."};
    }
    return {Remedy::quicker_starts,
            "Workers were slow to start tasks that were ready, which cost " +
                cost(Cause::overhead) +
                ": check that nothing else is using the machine, and try another policy or larger "
                "tiles."};
  }

  [[nodiscard]] Advice chain() const {
    std::string text = "A chain of " + counted(report_.path.size(), "dependent task") + " takes " +
                       share(report_.critical_path, report_.makespan) +
                       " of the run and leaves workers idle: ";
    text += report_.path_shares.empty() ? "cut its tasks"
                                        : "cut " + in_quotes(report_.path_shares[0].name);
    return {Remedy::shorter_chain,
            text +
                " into tasks that can run side by side, with smaller tiles, or with read or "
                "reduce where a write is not needed."};
  }

  [[nodiscard]] Advice priorities() const {
    std::string text = "Waiting for dependencies cost " + cost(Cause::dependencies) +
                       ", though the critical path is only " +
                       share(report_.critical_path, report_.makespan) +
                       " of it: give the tasks on that path";
    if (!report_.path_shares.empty())
      text += ", above all " + in_quotes(report_.path_shares[0].name) + ",";
    return {Remedy::priorities,
            text + " a higher priority, and use reduce where many tasks commute on one tile."};
  }

  [[nodiscard]] Advice long_tail() const {
    const KernelStatistics& kernel =
        *std::ranges::max_element(report_.kernels, {}, &KernelStatistics::longest);
    return {Remedy::split_long_tasks,
            "Workers ran out of work while the last tasks went on, which cost " +
                share(tail_, report_.makespan) + " of the run: split the long tasks (" +
                in_quotes(kernel.name) + " took up to " + duration(kernel.longest) +
                "), or start them first with a priority."};
  }

  [[nodiscard]] Advice mapping() const {
    const WorkerTime* most = nullptr;
    const WorkerTime* least = nullptr;
    for (const WorkerTime& worker : report_.workers) {
      if (worker.kind != lost_.kind) continue;
      if (most == nullptr || worker.running > most->running) most = &worker;
      if (least == nullptr || worker.running < least->running) least = &worker;
    }
    std::string text = "Ready tasks waited for busy workers while others were idle, which cost " +
                       cost(Cause::imbalance);
    if (most != nullptr && most->running - least->running > small_loss * report_.makespan) {
      text += " (" + label(most->name) + " ran for " + share(most->running, report_.makespan) +
              ", " + label(least->name) + " for " + share(least->running, report_.makespan) + ")";
    }
    if (report_.scheduler.starts_with("static")) {
      text += ": map the tiles more evenly, or let the policy 'ws' balance them.";
    } else if (survey_.has_tied_tasks) {
      text += ": tie fewer tasks to a worker.";
    } else {
      text += ": the policy " + in_quotes(report_.scheduler) +
              " left them there, so try one that lets an idle worker take them.";
    }
    return {Remedy::better_mapping, text};
  }

  [[nodiscard]] Advice transfers() const {
    double bytes = 0;
    for (const LinkTraffic& link : report_.links) bytes += link.bytes;
    const bool only_cores = std::ranges::all_of(report_.workers, [](const WorkerTime& worker) {
      return core_type_named(worker.kind) >= 0;
    });
    return {
        Remedy::fewer_transfers,
        "Waiting for transfers of " + data_size(bytes) + " cost " + cost(Cause::transfers) +
            (only_cores
                 ? ": run the tasks that share data on one worker, or give each more work for its "
                   "data."
                 : ": keep data on the device, by letting the runtime own it, running the tasks "
                   "that share it there, and using overwrite where the old contents are not "
                   "needed.")};
  }

  [[nodiscard]] Advice messages() const {
    return {Remedy::fewer_messages,
            "Waiting for " + all_messages(report_) + " cost " + cost(Cause::messages) +
                ": give tiles that are used together one owner, give each rank several tiles so "
                "that it has other work meanwhile, or do more work for each message."};
  }

  /// The others would wait for the busiest rank whatever the policy did.
  [[nodiscard]] std::optional<Advice> uneven_ranks() const {
    const auto most = std::ranges::max_element(report_.ranks, {}, &RankTime::running);
    if (most == report_.ranks.end() || most->running - lost_.running < lost_.total / 2) return {};
    return Advice{Remedy::better_owners,
                  "Rank " + std::to_string(most - report_.ranks.begin()) + " ran tasks for " +
                      share(most->running, report_.makespan) + " of the run, and the average for " +
                      share(lost_.running, report_.makespan) +
                      ": give the tiles other owners with ts::distribute or ts::rebalance."};
  }

  [[nodiscard]] Advice submission() const {
    const Survey::Program& program = survey_.program;
    std::string text =
        "The program submitted tasks too late, which cost " + cost(Cause::submission);
    const double working = program.submitting - program.waiting - program.held_back;
    if (working >= std::max(program.waiting, program.held_back)) {
      text += ": move its own work into tasks, or record the loop and replay it.";
    } else if (program.waiting >= program.held_back) {
      text += ": it stopped " + counted(program.waits, "time") +
              " to wait for results, so wait less often, or submit what comes next before you do.";
    } else {
      text += ": its window of unfinished tasks was full, so raise Options::window.";
    }
    return {Remedy::faster_submission, text};
  }

  /// A kernel that ran on a much slower kind of worker, and held up the run there: by one long
  /// task, or by filling that kind while the faster had time to spare.
  [[nodiscard]] std::optional<Advice> faster_kind(bool near_bound, Cause cause) const {
    const bool waits_for_tasks =
        !near_bound && (cause == Cause::dependencies || cause == Cause::imbalance);
    const auto has_time = [&](const std::string& kind) {
      return std::ranges::any_of(report_.workers, [&](const WorkerTime& worker) {
        return worker.kind == kind && worker.running < report_.makespan / 2;
      });
    };
    const double quarter = report_.makespan / 4;
    constexpr std::size_t most_suspects = 8;
    for (std::size_t i = 0; i < std::min(report_.kernels.size(), most_suspects); ++i) {
      const KernelStatistics& slow = report_.kernels[i];
      const bool fills = near_bound && slow.kind == lost_.kind &&
                         slow.total >= quarter * static_cast<double>(lost_.workers);
      if (!fills && (!waits_for_tasks || slow.longest < quarter)) continue;
      for (const KernelStatistics& fast : report_.kernels) {
        if (fast.name_index != slow.name_index || slow.mean <= much_faster * fast.mean) continue;
        if (fills && !has_time(fast.kind)) continue;
        return Advice{Remedy::faster_kind,
                      in_quotes(slow.name) + " held up the run on " + label(slow.kind) +
                          ", where it took " + duration(slow.mean) + " against " +
                          duration(fast.mean) + " on " + label(fast.kind) + ": place it on " +
                          label(fast.kind) + " with ts::on."};
      }
    }
    return std::nullopt;
  }

  const Report& report_;
  const Survey& survey_;
  const LostTime& lost_;
  double tail_;
};

}  // namespace

Advice advise(const Report& report, const Survey& survey, double tail) {
  return Adviser(report, survey, tail).advise();
}

}  // namespace tessera::analysis
