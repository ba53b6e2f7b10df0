// What each command prints: text for people, or one JSON object.
#pragma once

#include <analysis.hpp>
#include <kit/runner.hpp>
#include <string>
#include <tessera/machine.hpp>
#include <vector>

#include "traces.hpp"

namespace tessera::cli {

// show_text.cpp
std::string as_text(const kit::Result& result);
std::string as_text(const std::vector<kit::App>& apps);
std::string as_text(const Machine& machine);
std::string as_text(const Exported& exported);
inline std::string as_text(const analysis::Report& report) { return analysis::to_text(report); }

// show_json.cpp
std::string as_json(const kit::Result& result);
std::string as_json(const std::vector<kit::App>& apps);
std::string as_json(const Machine& machine);
std::string as_json(const analysis::Report& report);
std::string as_json(const Exported& exported);

}  // namespace tessera::cli
