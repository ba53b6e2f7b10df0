#include "window/fonts.hpp"

#include <fontconfig/fontconfig.h>
#include <imgui_internal.h>
#include <unistd.h>

#include <cmath>
#include <string>

namespace tessera::viewer {
namespace {

constexpr float line_height = 18;  // Pixels at a scale of 1.
// Keeps the atlas within what any GPU takes, whatever a trace's names hold.
constexpr std::size_t most_characters = 3000;

/// A font's file, and the characters to take from it as ImGui wants them: pairs, and then a zero.
struct Face {
  std::string file;
  int index;
  std::vector<ImWchar> ranges;
};

std::string text_of(FcPattern* font, const char* property) {
  FcChar8* value = nullptr;
  if (FcPatternGetString(font, property, 0, &value) != FcResultMatch) return "";
  return reinterpret_cast<const char*>(value);
}

/// Gives each character to the best font that has it.
std::vector<Face> find_faces(const std::string& weight, std::set<ImWchar> wanted) {
  const std::string name = "Open Sans,Noto Sans,DejaVu Sans,sans-serif:" + weight;
  const std::unique_ptr<FcPattern, decltype(&FcPatternDestroy)> pattern(
      FcNameParse(reinterpret_cast<const FcChar8*>(name.c_str())), FcPatternDestroy);
  if (!pattern || FcConfigSubstitute(nullptr, pattern.get(), FcMatchPattern) == FcFalse) return {};
  FcDefaultSubstitute(pattern.get());
  FcResult result{};
  const std::unique_ptr<FcFontSet, decltype(&FcFontSetDestroy)> fonts(
      FcFontSort(nullptr, pattern.get(), FcFalse, nullptr, &result), FcFontSetDestroy);

  std::vector<Face> faces;
  for (int i = 0; fonts && i < fonts->nfont && !wanted.empty(); ++i) {
    FcPattern* font = fonts->fonts[i];
    Face face{text_of(font, FC_FILE), 0, {}};
    FcCharSet* has = nullptr;
    FcBool is_coloured = FcFalse;
    FcPatternGetInteger(font, FC_INDEX, 0, &face.index);
    FcPatternGetCharSet(font, FC_CHARSET, 0, &has);
    FcPatternGetBool(font, FC_COLOR, 0, &is_coloured);
    // ImGui reads plain outlines only: no bitmaps, web fonts or instances of a variable font.
    const bool readable = (face.file.ends_with(".ttf") || face.file.ends_with(".ttc") ||
                           face.file.ends_with(".otf")) &&
                          is_coloured == FcFalse && face.index <= 0xffff;
    if (!readable || has == nullptr || access(face.file.c_str(), R_OK) != 0) continue;
    for (auto character = wanted.begin(); character != wanted.end();) {
      const bool found = FcCharSetHasChar(has, *character) == FcTrue;
      if (found) face.ranges.insert(face.ranges.end(), {*character, *character});
      character = found ? wanted.erase(character) : std::next(character);
    }
    if (face.ranges.empty()) continue;
    face.ranges.push_back(0);
    faces.push_back(std::move(face));
  }
  return faces;
}

void add_font(const std::vector<Face>& faces, float scale) {
  ImFontAtlas& atlas = *ImGui::GetIO().Fonts;
  ImFontConfig config;
  config.OversampleH = 1;
  config.PixelSnapH = true;
  config.RasterizerMultiply = 1.2F;
  for (const Face& face : faces) {
    config.FontNo = face.index;
    // Open Sans has tall lines, so at one height the letters of other fonts look larger.
    const float height = std::round(line_height * scale * (config.MergeMode ? 0.9F : 1));
    atlas.AddFontFromFileTTF(face.file.c_str(), height, &config, face.ranges.data());
    config.MergeMode = true;
  }
  if (faces.empty()) {
    config.SizePixels = std::round(13 * scale);
    atlas.AddFontDefault(&config);
  }
}

}  // namespace

Fonts::Fonts() {
  for (ImWchar character = 0x20; character <= 0xff; ++character) {
    if (character < 0x7f || character >= 0xa0) characters_.insert(character);
  }
  need("→←↑↓–−…μ≤≥“”’");
}

void Fonts::need(std::string_view text) {
  const char* end = text.data() + text.size();
  for (const char* at = text.data(); at < end && characters_.size() < most_characters;) {
    unsigned character = 0;
    at += std::max(ImTextCharFromUtf8(&character, at, end), 1);
    if (character > 0xff && character < IM_UNICODE_CODEPOINT_INVALID) {
      characters_.insert(static_cast<ImWchar>(character));
    }
  }
}

void Fonts::update(float scale) {
  if (scale == built_scale_ && characters_.size() == built_characters_) return;
  built_scale_ = scale;
  built_characters_ = characters_.size();

  ImFontAtlas& atlas = *ImGui::GetIO().Fonts;
  const std::vector<Face> regular = find_faces("regular", characters_);
  const std::vector<Face> bold = find_faces("semibold", characters_);
  atlas.Clear();
  add_font(regular, scale);
  add_font(bold, scale);
  if (!atlas.Build()) {
    atlas.Clear();
    add_font({}, scale);
    add_font({}, scale);
  }
  unsigned char* bytes = nullptr;
  atlas.GetTexDataAsRGBA32(&bytes, &atlas_.width, &atlas_.height);
  const auto* pixels = reinterpret_cast<const ImU32*>(bytes);
  atlas_.pixels.assign(pixels, pixels + std::ptrdiff_t{atlas_.width} * atlas_.height);
  atlas_.on_gpu.reset();
  atlas.SetTexID(&atlas_);
  atlas.ClearTexData();
  atlas.ClearInputData();
}

ImFont* bold_font() { return ImGui::GetIO().Fonts->Fonts.back(); }

}  // namespace tessera::viewer
