// Writes a trace in the formats of other tools. docs/export.md describes each.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string_view>
#include <tessera/trace.hpp>

namespace tessera::exports {

/// Takes the file in pieces, of a few hundred kilobytes as a rule.
using Sink = std::function<void(std::string_view bytes)>;

// Each returns how many dependencies it wrote.
std::size_t write_perfetto(const Trace& trace, const Sink& sink);
std::size_t write_paje(const Trace& trace, const Sink& sink);
std::size_t write_csv(const Trace& trace, const Sink& sink);
std::size_t write_dot(const Trace& trace, const Sink& sink);

struct Format {
  const char* name;
  const char* extension;
  std::size_t (*write)(const Trace&, const Sink&);
};

inline constexpr std::array formats{
    Format{"perfetto", ".json", write_perfetto}, Format{"paje", ".paje", write_paje},
    Format{"csv", ".csv", write_csv}, Format{"dot", ".dot", write_dot}};

}  // namespace tessera::exports
