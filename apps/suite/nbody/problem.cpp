// From options and files to a checked state, and back to a file.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <nbody/nbody.hpp>
#include <numbers>
#include <random>
#include <tessera/runtime.hpp>

namespace tessera::apps::nbody {
namespace {

constexpr Index most_bodies = Index{1} << 30;
constexpr double bytes_a_body = 6 * sizeof(Body<double>);  // With every method's copies and lists.

/// The cube of a distance must stay finite.
double largest_length(bool single) { return single ? 1e12 : 1e100; }

Parameters parameters_of(const kit::Settings& settings) {
  const std::string& method = settings.text("method");
  const auto real = [&](const char* name) { return settings.has(name) ? settings.real(name) : 0; };
  const Parameters parameters{.method = method == "direct" ? Method::direct
                                        : method == "tree" ? Method::tree
                                                           : Method::cells,
                              .steps = settings.integer("steps"),
                              .dt = real("dt"),
                              .softening = real("softening"),
                              .theta = real("theta"),
                              .cutoff = real("cutoff"),
                              .box = real("box"),
                              .tile = settings.integer_or("tile", 0),
                              .single = settings.text("precision") == "single"};
  for (const auto& [option, owner] :
       {std::pair{"tile", "direct"}, {"theta", "tree"}, {"cutoff", "cells"}, {"box", "cells"}}) {
    if (settings.given(option) && method != owner) {
      throw OptionError(
          fmt::format("--{} is for --method {}, and the method is {}", option, owner, method));
    }
  }
  const double largest = largest_length(parameters.single);
  const auto require = [&](const char* name, double least, double most) {
    if (settings.has(name)) kit::Range::from(least, most).require(name, real(name));
  };
  require("dt", -largest, largest);
  require("softening", 0, largest);
  require("theta", 0, 2);
  require("cutoff", 1 / largest, largest);
  if (parameters.method == Method::cells && !settings.has("cutoff")) {
    throw OptionError(
        "--method cells needs --cutoff, the distance beyond which bodies do not attract");
  }
  if (settings.has("box") && parameters.box < 2 * parameters.cutoff) {
    throw OptionError(fmt::format(
        "--box {} is less than twice --cutoff {}, so a body would meet two images of another",
        parameters.box, parameters.cutoff));
  }
  require("box", 0, largest);
  return parameters;
}

std::optional<int> cpus_of(const kit::Settings& settings) {
  return settings.cpus == 0 ? std::nullopt : settings.cpus;
}

/// Starts workers only for a large file.
io::ForEach on_cores(std::optional<int> cpus) {
  return [cpus, rt = std::make_shared<std::optional<Runtime>>()](
             Index count, const std::function<void(Index)>& visit) {
    if (count <= 2) {
      for (Index i = 0; i < count; ++i) visit(i);
      return;
    }
    if (!*rt) {
      rt->emplace(Options{.scheduler = "ws",
                          .cpus = cpus,
                          .devices = "none",
                          .communicator = Communicator::alone()});
    }
    for (Index i = 0; i < count; ++i) (*rt)->submit("text", [&visit, i] { visit(i); });
    (*rt)->wait();
  };
}

/// With the position as a hash table's key.
void refuse_coincident(const State& state) {
  const Bodies& bodies = state.bodies;
  const int bits = std::bit_width(2 * bodies.size());
  std::vector<std::int32_t> table(std::size_t{1} << bits, -1);
  for (std::int32_t i = 0; i < std::ssize(bodies); ++i) {
    const Vec3<double> at = bodies[i].position;
    std::uint64_t hash = 0;
    for (int axis = 0; axis < 3; ++axis) {  // Adding 0 turns -0 into 0.
      hash = (hash ^ (hash >> 32U) ^ std::bit_cast<std::uint64_t>(at[axis] + 0.0)) *
             0x9e3779b97f4a7c15U;
    }
    std::size_t slot = ((hash ^ (hash >> 32U)) * 0x9e3779b97f4a7c15U) >> (64 - bits);
    for (; table[slot] >= 0; slot = (slot + 1) & (table.size() - 1)) {
      if (bodies[table[slot]].position != at) continue;
      throw Error(fmt::format(
          "{}{} and {} are coincident at ({}, {}, {}){}, where their force is "
          "infinite. Move one, or give a --softening{}",
          state.file ? state.file->name() + ": " : "", name_body(state, table[slot]),
          name_body(state, i), at.x, at.y, at.z,
          state.parameters.single ? " in single precision" : "",
          state.parameters.softening > 0
              ? fmt::format(" of {:g} or more", 1 / largest_length(state.parameters.single))
              : ""));
    }
    table[slot] = i;
  }
}

/// A picture shows the box, or nine bodies in ten with a margin, and stays put while they move.
void choose_view(State& state) {
  state.view_radius = state.parameters.box / 2;
  if (state.view_radius > 0) return;
  const auto quantile = [&](double share, const auto& value_of) {
    std::vector<double> values;
    for (std::size_t i = 0; i < state.bodies.size(); i += 1 + state.bodies.size() / 4096) {
      values.push_back(value_of(state.bodies[i].position));
    }
    const auto at = values.begin() + static_cast<Index>(share * static_cast<double>(values.size()));
    std::ranges::nth_element(values, at);
    return *at;
  };
  Vec3<double>& centre = state.view_centre;
  for (int axis = 0; axis < 2; ++axis)
    centre[axis] = quantile(0.5, [&](const Vec3<double>& at) { return at[axis]; });
  const double radius = quantile(0.9, [&](const Vec3<double>& at) {
    return std::max(std::abs(at.x - centre.x), std::abs(at.y - centre.y));
  });
  state.view_radius = radius > 0 ? 1.5 * radius : 1;
}

/// From 0 up to 1, the same with every standard library.
double uniform(std::mt19937_64& random) { return static_cast<double>(random() >> 11U) * 0x1p-53; }

Vec3<double> direction(std::mt19937_64& random) {
  const double z = 2 * uniform(random) - 1;
  const double angle = 2 * std::numbers::pi * uniform(random);
  return {std::sqrt(1 - z * z) * std::cos(angle), std::sqrt(1 - z * z) * std::sin(angle), z};
}

Bodies gas(Index count, double box, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Bodies bodies(count);
  for (Body<double>& body : bodies) {
    body.mass = 1 / static_cast<double>(count);
    for (int axis = 0; axis < 3; ++axis) body.position[axis] = box * (uniform(random) - 0.5);
    body.velocity = 0.5 / std::sqrt(box) * direction(random);
  }
  return bodies;
}

}  // namespace

Bodies plummer(Index count, std::uint64_t seed) {
  constexpr double scale = 3 * std::numbers::pi / 16;
  std::mt19937_64 random(seed);
  Bodies bodies(count);
  Body<double> mean;
  for (Body<double>& body : bodies) {
    // The radius within which a random share of the mass lies, leaving out the last thousandth.
    const double root = std::cbrt(0.999 * uniform(random));
    const double radius = root / std::sqrt(1 - root * root);
    // The share of the speed of escape has the density q^2 (1 - q^2)^(7/2), which stays below 0.1.
    double q = 0;
    for (double rest = 0; 0.1 * uniform(random) >= q * q * rest * rest * rest * std::sqrt(rest);) {
      q = uniform(random);
      rest = 1 - q * q;
    }
    body.mass = 1 / static_cast<double>(count);
    body.position = scale * radius * direction(random);
    body.velocity = q * std::sqrt(2 / (scale * std::hypot(1.0, radius))) * direction(random);
    mean.position += body.mass * body.position;
    mean.velocity += body.mass * body.velocity;
  }
  for (Body<double>& body : bodies) body.position -= mean.position, body.velocity -= mean.velocity;
  return bodies;
}

std::string name_body(const State& state, Index body) {
  return state.file ? "the body in " + state.file->place_of(body) : fmt::format("body {}", body);
}

State make_state(const Parameters& parameters, Bodies bodies,
                 std::shared_ptr<const io::BodyFile> file) {
  State state{.parameters = parameters, .bodies = std::move(bodies), .file = std::move(file)};
  const double largest = largest_length(parameters.single);
  for (Index i = 0; i < std::ssize(state.bodies); ++i) {
    Body<double>& body = state.bodies[i];
    if (parameters.box > 0) wrap(body.position, parameters.box);
    auto numbers = std::bit_cast<io::BodyNumbers>(body);
    for (double& number : numbers) {
      const double limit = &number == numbers.data() ? largest * largest * largest : largest;
      if (std::abs(number) > limit) {
        throw Error(fmt::format(
            "{} has the number {}, and the limit in {} precision is {:g}; use other units",
            name_body(state, i), number, parameters.single ? "single" : "double", limit));
      }
      if (parameters.single) number = static_cast<float>(number);
    }
    body = std::bit_cast<Body<double>>(numbers);
  }
  if (parameters.softening < 1 / largest) refuse_coincident(state);
  choose_view(state);
  state.start = std::make_shared<const Bodies>(state.bodies);
  return state;
}

State load(const kit::Settings& settings) {
  const Parameters parameters = parameters_of(settings);
  auto file = std::make_shared<io::BodyFile>(settings.inputs[0], on_cores(cpus_of(settings)));
  Bodies bodies;
  {
    const auto numbers = file->take_bodies();
    if (std::ssize(numbers) > most_bodies) {
      throw Error(fmt::format("{} has {} bodies, and the limit is {}", file->name(), numbers.size(),
                              most_bodies));
    }
    settings.require_memory(bytes_a_body * static_cast<double>(numbers.size()), file->name());
    bodies.reserve(numbers.size());
    for (const io::BodyNumbers& body : numbers) bodies.push_back(std::bit_cast<Body<double>>(body));
  }
  State state = make_state(parameters, std::move(bodies), std::move(file));
  state.cpus = cpus_of(settings);
  return state;
}

State generate(const kit::Settings& settings) {
  const Parameters parameters = parameters_of(settings);
  const Index count = settings.integer("size");
  settings.require_memory(bytes_a_body * static_cast<double>(count),
                          fmt::format("a system of {} bodies", count));
  const auto seed = static_cast<std::uint64_t>(settings.integer("seed"));
  State state = make_state(
      parameters, parameters.box > 0 ? gas(count, parameters.box, seed) : plummer(count, seed));
  state.cpus = cpus_of(settings);
  return state;
}

void save(const State& state, std::optional<io::BodyFormat> format, const kit::Write& write) {
  std::vector<io::BodyNumbers> numbers;
  numbers.reserve(state.bodies.size());
  for (const Body<double>& body : state.bodies)
    numbers.push_back(std::bit_cast<io::BodyNumbers>(body));
  const double elapsed = state.parameters.dt * static_cast<double>(state.parameters.steps);
  const bool single = state.parameters.single;
  if (state.file && format.value_or(state.file->format()) == state.file->format()) {
    return state.file->write_like(numbers, elapsed, single, on_cores(state.cpus), write);
  }
  io::write_bodies(numbers, format.value_or(io::BodyFormat::table),
                   elapsed + (state.file ? state.file->time() : 0), single, on_cores(state.cpus),
                   write);
}

}  // namespace tessera::apps::nbody
