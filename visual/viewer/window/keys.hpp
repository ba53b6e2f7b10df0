// Tells the user a window's keys.
#pragma once

#include "window/widgets.hpp"

namespace tessera::viewer {

struct Key {
  const char* name;
  const char* meaning;
  const char* hint = nullptr;  ///< A word for the line of main keys.
};

/// As many of the keys that have a hint as fit on the line.
void draw_key_hints(std::span<const Key> keys, Rect line);
/// Every key and a closing remark, in the middle of the window.
void draw_all_keys(std::span<const Key> keys, std::string_view remark);

}  // namespace tessera::viewer
