// A window that ImGui draws in, on a display or only in memory. It knows nothing of traces.
//
//   while (true) {
//     const Events events = window.begin_frame();
//     if (events.closed) break;
//     ImGui::...
//     window.end_frame();
//   }
#pragma once

#include <memory>
#include <string>
#include <tessera/error.hpp>
#include <vector>

#include "window/fonts.hpp"
#include "window/raster.hpp"

struct SDL_Renderer;
struct SDL_Window;
union SDL_Event;

namespace tessera::viewer {

struct WindowOptions {
  int width = 1440;  ///< Before `scale` is applied.
  int height = 900;
  double scale = 0;  ///< 0 follows the display.
  bool on_display = true;
};

/// What happened since the last frame, besides what ImGui itself handles.
struct Events {
  /// What was typed outside any text field: a character such as "f" or "+", or SDL's name for
  /// another key, such as "Left", "Escape" or "Ctrl+Q".
  std::string key{};
  std::vector<std::string> dropped{};  ///< Paths of files.
  bool closed = false;
};

class NoDisplay : public Error {
 public:
  using Error::Error;
};

/// Only one may exist at a time, and only its thread may call ImGui. Sizes are in real pixels.
class Window {
 public:
  /// Throws `NoDisplay` if it is to be on a display and none can be opened.
  explicit Window(const WindowOptions& options);
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window();

  /// If nothing has happened lately, it first sleeps until something does, or for `patience` ms.
  Events begin_frame(int patience = 500);
  void end_frame();
  /// Whether keys or clicks are waiting. Each needs a frame to itself.
  [[nodiscard]] bool has_input() const;

  /// The last frame of a window that is not on a display.
  [[nodiscard]] const Bitmap& pixels() const { return pixels_; }
  Fonts& fonts() { return fonts_; }
  [[nodiscard]] float scale() const { return scale_; }
  /// From the next frame on.
  void set_scale(float scale);
  void set_title(const std::string& title);

 private:
  void open(const WindowOptions& options);
  Events read_events(int patience);
  bool handle(const SDL_Event& event, Events& events);
  void draw_on_gpu(const ImDrawData& frame);
  void show_pixels();

  std::shared_ptr<SDL_Window> window_;
  std::shared_ptr<SDL_Renderer> renderer_;  ///< Every texture shares it, so it goes last.
  bool has_gpu_ = false;
  Bitmap pixels_;
  Fonts fonts_;
  float scale_ = 1;
  float pixels_per_point_ = 1;  ///< Above 1 where the system scales windows, as Wayland does.
  int frames_to_settle_ = 0;
  unsigned last_frame_ms_ = 0;
  std::vector<std::string> dropping_;
  std::string title_;
};

}  // namespace tessera::viewer
