// Figures and names as the reports spell them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace tessera {
struct Energy;
}

namespace tessera::analysis {

struct Counter;
struct LostTime;
struct Report;

std::string duration(double seconds);
std::string data_size(double bytes);
std::string joules(double value);
std::string watts(double value);
/// "12.5%", or "-" if there is no whole.
std::string percent(double part, double whole);
/// "12,000"
std::string count(std::size_t number);
/// "1 task", "2 tasks"
std::string counted(std::size_t number, std::string_view noun);
/// A name that is `printable`, not empty and not long. A long one keeps both ends.
std::string label(std::string_view name);
/// The same for a policy's note, which may be a sentence.
std::string note_label(std::string_view text);
/// Whose time was lost: "the average cpu worker".
std::string mean_worker(const LostTime& lost);
/// "8 workers", or "8 workers of 4 ranks".
std::string all_workers(const Report& report);
/// "12 messages of 3 MiB in all"
std::string all_messages(const Report& report);
/// "40 tasks", or "40 tasks, 3 times to another rank".
std::string path_length(const Report& report);
/// What a reader should know before any figure, a sentence or two each.
std::vector<std::string> caveats(const Report& report);
/// The total with what it covers and whether it was measured, and why anything is missing.
std::string energy_summary(const Energy& energy);
/// A phrase for each counter in the total. None if they are many, or would only repeat the total.
std::vector<std::string> energy_of_devices(const Energy& energy);
/// Two sentences, for a report that has a total.
std::string energy_of_tasks(const Report& report);
/// For each of the first counters: its name, joules, mean and peak power, source, and what it
/// covers.
std::vector<std::vector<std::string>> energy_rows(const Energy& energy, std::size_t most);
/// A time if its name ends in `_seconds`, and a percentage for `prediction_error`.
std::string value_of(const Counter& counter);
/// Empty for a policy's own counters.
std::string_view meaning(const Counter& counter);

}  // namespace tessera::analysis
