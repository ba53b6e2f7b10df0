// The command line, as plain data.
#pragma once

#include <export/export.hpp>
#include <kit/runner.hpp>
#include <lab/command.hpp>
#include <optional>
#include <string>
#include <vector>
#include <viewer/view.hpp>

namespace tessera::cli {

struct Arguments {
  enum class Command { help, run, list, machine, report, export_trace, view, lab };

  Command command = Command::help;
  bool json = false;
  std::string help{};                       ///< For `help`: what to print.
  const kit::App* app = nullptr;            ///< For `run`.
  std::optional<kit::Request> request{};    ///< For `run`.
  Options runtime{};                        ///< For `machine`.
  std::string trace{};                      ///< For `report` and `export`.
  std::string output{};                     ///< Likewise. Optional for `report` and `machine`.
  const exports::Format* format = nullptr;  ///< For `export`.
  viewer::ViewOptions view{};               ///< For `view`.
  const lab::Command* lab = nullptr;        ///< For `lab`.
  std::optional<lab::Call> call{};          ///< For `lab`.
};

/// Throws `OptionError` for wrong usage.
Arguments parse_arguments(int count, const char* const* words, const std::vector<kit::App>& apps,
                          const std::vector<lab::Command>& commands);

}  // namespace tessera::cli
