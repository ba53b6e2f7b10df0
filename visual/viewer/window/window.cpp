#include "window/window.hpp"

#include <SDL.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <optional>
#include <utility>

namespace tessera::viewer {
namespace {

// ImGui sizes some things by the frame before, so a change takes a few frames to come to rest.
constexpr int settling_frames = 3;

/// The keys that a text field needs.
std::optional<imgui::Key> editing_key(SDL_Keycode code) {
  static constexpr std::pair<SDL_Keycode, imgui::Key> keys[] = {
      {SDLK_LEFT, ImGuiKey_LeftArrow},
      {SDLK_RIGHT, ImGuiKey_RightArrow},
      {SDLK_HOME, ImGuiKey_Home},
      {SDLK_END, ImGuiKey_End},
      {SDLK_DELETE, ImGuiKey_Delete},
      {SDLK_BACKSPACE, ImGuiKey_Backspace},
      {SDLK_RETURN, ImGuiKey_Enter},
      {SDLK_KP_ENTER, ImGuiKey_Enter},
      {SDLK_ESCAPE, ImGuiKey_Escape},
      {SDLK_a, ImGuiKey_A},
      {SDLK_c, ImGuiKey_C},
      {SDLK_v, ImGuiKey_V},
      {SDLK_x, ImGuiKey_X},
      {SDLK_z, ImGuiKey_Z}};
  for (const auto& [from, to] : keys) {
    if (from == code) return to;
  }
  return std::nullopt;
}

void start_video() {
  const auto is_set = [](const char* name) {
    const char* value = SDL_getenv(name);
    return value != nullptr && *value != '\0';
  };
  if (!is_set("DISPLAY") && !is_set("WAYLAND_DISPLAY")) {
    throw NoDisplay("neither DISPLAY nor WAYLAND_DISPLAY is set");
  }
  // Without these SDL behaves as a game does, and falls back on drivers that show nothing.
  SDL_SetHint("SDL_VIDEODRIVER", is_set("WAYLAND_DISPLAY") ? "x11,wayland" : "x11");
  SDL_SetHint(SDL_HINT_NO_SIGNAL_HANDLERS, "1");
  SDL_SetHint(SDL_HINT_VIDEO_ALLOW_SCREENSAVER, "1");
  SDL_SetHint(SDL_HINT_VIDEO_X11_NET_WM_BYPASS_COMPOSITOR, "0");
  SDL_SetHint(SDL_HINT_MOUSE_FOCUS_CLICKTHROUGH, "1");
  if (SDL_InitSubSystem(SDL_INIT_VIDEO) != 0)
    throw NoDisplay(std::string("SDL: ") + SDL_GetError());
}

/// In quarters, from the display's dots per inch.
float display_scale() {
  float dots = 0;
  if (SDL_strcmp(SDL_GetCurrentVideoDriver(), "x11") != 0) return 1;
  if (SDL_GetDisplayDPI(0, nullptr, &dots, nullptr) != 0) return 1;
  return std::clamp(std::floor(dots / 96 * 4) / 4, 1.0F, 3.0F);
}

std::shared_ptr<SDL_Texture> make_texture(const std::shared_ptr<SDL_Renderer>& renderer,
                                          const Bitmap& bitmap, Uint32 format) {
  SDL_Texture* texture = SDL_CreateTexture(renderer.get(), format, SDL_TEXTUREACCESS_STATIC,
                                           bitmap.width, bitmap.height);
  if (texture == nullptr) throw Error(std::string("cannot make a texture: ") + SDL_GetError());
  return {texture, [renderer](SDL_Texture* old) { SDL_DestroyTexture(old); }};
}

void upload(const Bitmap& bitmap) {
  SDL_UpdateTexture(bitmap.on_gpu.get(), nullptr, bitmap.pixels.data(), bitmap.width * 4);
}

}  // namespace

Window::Window(const WindowOptions& options) {
  if (options.scale > 0) scale_ = static_cast<float>(options.scale);
  if (options.on_display) open(options);
  pixels_.width = static_cast<int>(static_cast<float>(options.width) * scale_);
  pixels_.height = static_cast<int>(static_cast<float>(options.height) * scale_);

  ImGui::CreateContext();
  ImGuiIO& io = ImGui::GetIO();
  io.IniFilename = nullptr;
  io.LogFilename = nullptr;
  io.ConfigInputTextCursorBlink = false;
  io.BackendFlags |= ImGuiBackendFlags_RendererHasVtxOffset;
  imgui::set_up_keys();
  if (!window_) return;
  io.SetClipboardTextFn = [](void*, const char* text) { SDL_SetClipboardText(text); };
  io.GetClipboardTextFn = [](void*) -> const char* {
    static std::unique_ptr<char, decltype(&SDL_free)> text(nullptr, SDL_free);
    text.reset(SDL_GetClipboardText());
    return text.get();
  };
}

Window::~Window() { ImGui::DestroyContext(); }

void Window::open(const WindowOptions& options) {
  start_video();
  if (options.scale <= 0) scale_ = display_scale();
  SDL_Rect room{0, 0, INT32_MAX, INT32_MAX};
  SDL_GetDisplayUsableBounds(0, &room);
  const auto fit = [&](int size, int most) {
    return std::min(static_cast<int>(static_cast<float>(size) * scale_), most);
  };
  SDL_Window* window = SDL_CreateWindow("Tessera", SDL_WINDOWPOS_CENTERED, SDL_WINDOWPOS_CENTERED,
                                        fit(options.width, room.w), fit(options.height, room.h),
                                        SDL_WINDOW_RESIZABLE | SDL_WINDOW_ALLOW_HIGHDPI);
  if (window == nullptr) throw NoDisplay(std::string("SDL: ") + SDL_GetError());
  window_.reset(window, [](SDL_Window* old) {
    SDL_DestroyWindow(old);
    SDL_QuitSubSystem(SDL_INIT_VIDEO);
  });
  SDL_SetWindowMinimumSize(window, 640, 400);

  SDL_Renderer* renderer = SDL_CreateRenderer(window, -1, SDL_RENDERER_PRESENTVSYNC);
  if (renderer == nullptr) throw NoDisplay(std::string("SDL: ") + SDL_GetError());
  renderer_.reset(renderer, [keep = window_](SDL_Renderer* old) { SDL_DestroyRenderer(old); });
  SDL_RendererInfo info{};
  SDL_GetRendererInfo(renderer, &info);
  has_gpu_ = (info.flags & SDL_RENDERER_ACCELERATED) != 0;
  frames_to_settle_ = settling_frames;
}

void Window::set_scale(float scale) { scale_ = std::clamp(scale, 0.5F, 4.0F); }

void Window::set_title(const std::string& title) {
  if (window_ && title != title_) SDL_SetWindowTitle(window_.get(), title.c_str());
  title_ = title;
}

// Returns whether the event needs a frame to itself. ImGui sees only the state at each frame, so
// a quick click, or a press and the drag after it, must not fall within one.
bool Window::handle(const SDL_Event& event, Events& events) {
  const bool typing = ImGui::GetIO().WantTextInput;
  const auto point_at = [&](int x, int y) {
    imgui::send_pointer(static_cast<float>(x) * pixels_per_point_,
                        static_cast<float>(y) * pixels_per_point_);
  };
  switch (event.type) {
    case SDL_QUIT:
      events.closed = true;
      return true;
    case SDL_WINDOWEVENT:
      if (event.window.event == SDL_WINDOWEVENT_LEAVE && !ImGui::IsAnyMouseDown()) {
        imgui::send_pointer(-FLT_MAX, -FLT_MAX);
      }
      return false;
    case SDL_MOUSEMOTION:
      point_at(event.motion.x, event.motion.y);
      return false;
    case SDL_MOUSEBUTTONDOWN:
    case SDL_MOUSEBUTTONUP:
      if (event.button.button > SDL_BUTTON_RIGHT) return false;
      point_at(event.button.x, event.button.y);
      imgui::send_button(event.button.button == SDL_BUTTON_LEFT    ? ImGuiMouseButton_Left
                         : event.button.button == SDL_BUTTON_RIGHT ? ImGuiMouseButton_Right
                                                                   : ImGuiMouseButton_Middle,
                         event.type == SDL_MOUSEBUTTONDOWN);
      return true;
    case SDL_MOUSEWHEEL:
      imgui::send_wheel(-event.wheel.preciseX, event.wheel.preciseY);
      return SDL_HasEvents(SDL_KEYDOWN, SDL_MOUSEBUTTONUP) == SDL_TRUE;
    case SDL_TEXTINPUT:
      if (typing) {
        ImGui::GetIO().AddInputCharactersUTF8(event.text.text);
        fonts_.need(event.text.text);
      } else {
        events.key = event.text.text;
      }
      return true;
    case SDL_KEYDOWN:
    case SDL_KEYUP: {
      const SDL_Keycode code = event.key.keysym.sym;
      const bool down = event.type == SDL_KEYDOWN;
      const bool control = (event.key.keysym.mod & KMOD_CTRL) != 0;
      imgui::send_modifiers(control, (event.key.keysym.mod & KMOD_SHIFT) != 0);
      if (const auto key = editing_key(code)) imgui::send_key(*key, down && typing);
      // Characters come as text, which follows the keyboard's layout.
      const bool is_character = code >= ' ' && code < SDLK_SCANCODE_MASK && code != SDLK_DELETE;
      if (down && !typing && (control || !is_character)) {
        events.key = (control ? "Ctrl+" : "") + std::string(SDL_GetKeyName(code));
      }
      return true;
    }
    case SDL_DROPFILE:
      dropping_.emplace_back(event.drop.file);
      SDL_free(event.drop.file);
      return false;
    case SDL_DROPCOMPLETE:
      events.dropped = std::exchange(dropping_, {});
      return true;
    default:
      return false;
  }
}

Events Window::read_events(int patience) {
  Events events;
  if (frames_to_settle_ > 0) {
    --frames_to_settle_;
  } else {
    SDL_WaitEventTimeout(nullptr, patience);
  }
  SDL_PumpEvents();
  bool moved = false;
  SDL_Event event;
  const auto next = [&](SDL_eventaction action) {
    return SDL_PeepEvents(&event, 1, action, SDL_FIRSTEVENT, SDL_LASTEVENT) == 1;
  };
  while (next(SDL_PEEKEVENT)) {
    // ImGui must see the pointer arrive before it sees a button change there.
    if (moved && (event.type == SDL_MOUSEBUTTONDOWN || event.type == SDL_MOUSEBUTTONUP)) break;
    next(SDL_GETEVENT);
    if (event.type == SDL_POLLSENTINEL) continue;
    frames_to_settle_ = settling_frames;
    moved = moved || event.type == SDL_MOUSEMOTION;
    if (handle(event, events)) break;
  }
  return events;
}

bool Window::has_input() const {
  if (!window_) return false;
  SDL_PumpEvents();
  return SDL_HasEvents(SDL_KEYDOWN, SDL_TEXTINPUT) == SDL_TRUE ||
         SDL_HasEvents(SDL_MOUSEBUTTONDOWN, SDL_MOUSEWHEEL) == SDL_TRUE;
}

Events Window::begin_frame(int patience) {
  Events events;
  ImGuiIO& io = ImGui::GetIO();
  if (window_) {
    events = read_events(patience);
    int points = 0;
    SDL_GetWindowSize(window_.get(), &points, nullptr);
    SDL_GetRendererOutputSize(renderer_.get(), &pixels_.width, &pixels_.height);
    const float ratio = static_cast<float>(pixels_.width) / static_cast<float>(std::max(points, 1));
    if (std::abs(ratio - pixels_per_point_) > 0.1F && has_gpu_) {
      set_scale(scale_ * ratio / std::exchange(pixels_per_point_, ratio));
    }
    const unsigned now = SDL_GetTicks();
    io.DeltaTime =
        static_cast<float>(std::max(now - std::exchange(last_frame_ms_, now), 1U)) / 1e3F;
  }
  io.DisplaySize = {static_cast<float>(pixels_.width), static_cast<float>(pixels_.height)};
  fonts_.update(scale_);
  ImGui::NewFrame();
  return events;
}

void Window::end_frame() {
  ImGui::Render();
  if (has_gpu_) {
    draw_on_gpu(*ImGui::GetDrawData());
  } else {
    pixels_.pixels.resize(static_cast<std::size_t>(pixels_.width) * pixels_.height);
    rasterise(*ImGui::GetDrawData(), pixels_);
    if (window_) show_pixels();
  }
  if (window_) SDL_RenderPresent(renderer_.get());
}

void Window::show_pixels() {
  int width = 0;
  int height = 0;
  if (pixels_.on_gpu) SDL_QueryTexture(pixels_.on_gpu.get(), nullptr, nullptr, &width, &height);
  if (width != pixels_.width || height != pixels_.height) {
    pixels_.on_gpu = make_texture(renderer_, pixels_, SDL_PIXELFORMAT_XBGR8888);
  }
  upload(pixels_);
  SDL_RenderCopy(renderer_.get(), pixels_.on_gpu.get(), nullptr, nullptr);
}

void Window::draw_on_gpu(const ImDrawData& frame) {
  SDL_Renderer* renderer = renderer_.get();
  SDL_RenderClear(renderer);
  for (int i = 0; i < frame.CmdListsCount; ++i) {
    const ImDrawList& list = *frame.CmdLists[i];
    for (const ImDrawCmd& command : list.CmdBuffer) {
      const auto [left, top, right, bottom] = command.ClipRect;
      const SDL_Rect clip{static_cast<int>(left), static_cast<int>(top),
                          static_cast<int>(right - left), static_cast<int>(bottom - top)};
      if (clip.w <= 0 || clip.h <= 0 || command.ElemCount == 0) continue;
      Bitmap& bitmap = *static_cast<Bitmap*>(command.GetTexID());
      if (!bitmap.on_gpu) {
        bitmap.on_gpu = make_texture(renderer_, bitmap, SDL_PIXELFORMAT_ABGR8888);
        SDL_SetTextureBlendMode(bitmap.on_gpu.get(), SDL_BLENDMODE_BLEND);
        upload(bitmap);
      }
      const ImDrawVert* first = list.VtxBuffer.Data + command.VtxOffset;
      constexpr int stride = sizeof(ImDrawVert);
      SDL_RenderSetClipRect(renderer, &clip);
      SDL_RenderGeometryRaw(renderer, bitmap.on_gpu.get(), &first->pos.x, stride,
                            reinterpret_cast<const SDL_Color*>(&first->col), stride, &first->uv.x,
                            stride, list.VtxBuffer.Size - static_cast<int>(command.VtxOffset),
                            list.IdxBuffer.Data + command.IdxOffset,
                            static_cast<int>(command.ElemCount), sizeof(ImDrawIdx));
    }
  }
  SDL_RenderSetClipRect(renderer, nullptr);
}

}  // namespace tessera::viewer
