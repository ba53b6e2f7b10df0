// Figures and names as the reports spell them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tessera::analysis {

struct LostTime;

std::string duration(double seconds);
/// "12.5%", or "-" if there is no whole.
std::string percent(double part, double whole);
/// "12,000"
std::string count(std::size_t number);
/// "1 task", "2 tasks"
std::string counted(std::size_t number, std::string_view noun);
/// A name that is `printable`, not empty and not long. A long one keeps both ends.
std::string label(std::string_view name);
/// Whose time was lost: "the average cpu worker".
std::string mean_worker(const LostTime& lost);

}  // namespace tessera::analysis
