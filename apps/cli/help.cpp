#include "help.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <kit/runner.hpp>
#include <map>

namespace tessera::cli {
namespace {

/// An option's name means the same in every command, and so it tells what its free text is.
std::string_view text_name(std::string_view command, std::string_view option) {
  if (command == "compare" && option == "output") return "FOLDER";
  static const std::map<std::string_view, std::string_view> names{
      {"costs", "NAME|FILE"},  {"devices", "LIST"},     {"file", "FILE"},
      {"graph", "FILE"},       {"output", "FILE"},      {"platform", "NAME|FILE"},
      {"receivers", "FILE"},   {"rerun", "FOLDER"},     {"resume", "FOLDER"},
      {"rule", "RULE"},        {"scheduler", "POLICY"}, {"size", "N|WxH|WxHxD"},
      {"snapshots", "FOLDER"}, {"tile", "N|WxH|WxHxD"}, {"times", "FILE"}};
  const auto found = names.find(option);
  return found == names.end() ? "TEXT" : found->second;
}

}  // namespace

std::string value_name(std::string_view command, const kit::Option& option) {
  using Type = kit::Option::Type;
  if (option.type == Type::size)
    return std::array{"N", "N|WxH", "N|WxHxD"}.at(option.dimensions - 1);
  constexpr std::array times{"budget", "from", "timeout", "to"};
  if (std::ranges::count(times, option.name) > 0) return "SECONDS";
  if (option.type != Type::text) return option.type == Type::real ? "X" : "N";
  if (option.choices.empty()) return std::string(text_name(command, option.name));
  return fmt::to_string(fmt::join(option.choices, "|"));
}

std::string description_of(const kit::Option& option) {
  return option.help + (option.preset.empty() ? "" : " (default: " + option.preset + ")");
}

std::string input_names(const kit::App& app) {
  const std::vector<std::string_view> names(app.inputs.size(), "FILE");
  return fmt::format("{}{}", fmt::join(names, " "), app.last_input_repeats ? "..." : "");
}

std::string output_description(const kit::App& app) {
  std::vector<std::string> names;
  for (const auto& format : kit::formats_of(app)) names.push_back(format.extension);
  if (std::erase(names, ".*") > 0) names.emplace_back("or another name for the app's own format");
  return fmt::format("Where to write the result: {}", fmt::join(names, ", "));
}

std::string reworded(const std::string& complaint) {
  const std::string option = complaint.substr(0, complaint.find_first_of(": "));
  if (complaint.ends_with(" missing")) return option + " needs a value";
  if (complaint.ends_with("flag override")) return "--" + option + " takes no value";
  return complaint;
}

}  // namespace tessera::cli
