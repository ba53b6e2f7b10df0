#include "window/raster.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace tessera::viewer {
namespace {

/// Whole pixels, from `left` and `top` up to but not including `right` and `bottom`.
struct PixelBox {
  int left;
  int top;
  int right;
  int bottom;

  /// The part whose pixels have their centres between two corners.
  [[nodiscard]] PixelBox within(ImVec2 low, ImVec2 high) const {
    const auto edge = [](float at, int least, int most) {
      if (!(at > static_cast<float>(least))) return least;
      return at < static_cast<float>(most) ? static_cast<int>(std::ceil(at - 0.5F)) : most;
    };
    return {edge(low.x, left, right), edge(low.y, top, bottom), edge(high.x, left, right),
            edge(high.y, top, bottom)};
  }
};

void fill_box(Bitmap& target, PixelBox area, ImU32 colour) {
  const ImU32 alpha = colour >> 24U;
  for (int y = area.top; y < area.bottom; ++y) {
    ImU32* row = target.pixels.data() + std::ptrdiff_t{y} * target.width;
    if (alpha == 255) {
      for (int x = area.left; x < area.right; ++x) row[x] = colour;
    } else {
      for (int x = area.left; x < area.right; ++x) row[x] = blend(row[x], colour, alpha);
    }
  }
}

/// A glyph, whose texels are white, or a picture, whose colour is.
void copy(Bitmap& target, PixelBox area, const Bitmap& from, const ImDrawVert& a,
          const ImDrawVert& b) {
  const auto texel = [](int pixel, float start, float end, float u0, float u1, int size) {
    const float u = u0 + (u1 - u0) * (static_cast<float>(pixel) + 0.5F - start) / (end - start);
    return std::clamp(static_cast<int>(u * static_cast<float>(size)), 0, size - 1);
  };
  thread_local std::vector<int> columns;
  columns.clear();
  for (int x = area.left; x < area.right; ++x) {
    columns.push_back(texel(x, a.pos.x, b.pos.x, a.uv.x, b.uv.x, from.width));
  }
  for (int y = area.top; y < area.bottom; ++y) {
    const std::ptrdiff_t line = texel(y, a.pos.y, b.pos.y, a.uv.y, b.uv.y, from.height);
    const ImU32* source = from.pixels.data() + line * from.width;
    ImU32* pixel = target.pixels.data() + std::ptrdiff_t{y} * target.width + area.left;
    for (const int column : columns) {
      const ImU32 colour = source[column];
      *pixel = blend(*pixel, colour & a.col, (colour >> 24U) * (a.col >> 24U) / 255);
      ++pixel;
    }
  }
}

/// Of one colour, whose alpha fades from corner to corner, as at the soft edges of ImGui's shapes.
void triangle(Bitmap& target, PixelBox clip, ImDrawVert a, ImDrawVert b, ImDrawVert c) {
  if (b.pos.y < a.pos.y) std::swap(a, b);
  if (c.pos.y < b.pos.y) std::swap(b, c);
  if (b.pos.y < a.pos.y) std::swap(a, b);
  const ImVec2 ab{b.pos.x - a.pos.x, b.pos.y - a.pos.y};
  const ImVec2 ac{c.pos.x - a.pos.x, c.pos.y - a.pos.y};
  const float area = ab.x * ac.y - ab.y * ac.x;
  if (area == 0) return;
  const auto alpha = [](const ImDrawVert& vertex) { return static_cast<float>(vertex.col >> 24U); };
  const float per_x = ((alpha(b) - alpha(a)) * ac.y - (alpha(c) - alpha(a)) * ab.y) / area;
  const float per_y = ((alpha(c) - alpha(a)) * ab.x - (alpha(b) - alpha(a)) * ac.x) / area;
  // Two triangles that share an edge compute it alike, so no pixel is drawn twice.
  const auto x_at = [](ImVec2 top, ImVec2 bottom, float y) {
    return top.x + (bottom.x - top.x) * (y - top.y) / (bottom.y - top.y);
  };

  const PixelBox rows = clip.within(a.pos, c.pos);
  for (int y = rows.top; y < rows.bottom; ++y) {
    const float centre = static_cast<float>(y) + 0.5F;
    const float one = x_at(a.pos, c.pos, centre);
    const float other = centre < b.pos.y ? x_at(a.pos, b.pos, centre) : x_at(b.pos, c.pos, centre);
    PixelBox row = clip.within({std::min(one, other), 0}, {std::max(one, other), 0});
    row.top = y;
    row.bottom = y + 1;
    if (a.col == b.col && a.col == c.col) {
      fill_box(target, row, a.col);
      continue;
    }
    ImU32* pixels = target.pixels.data() + std::ptrdiff_t{y} * target.width;
    for (int x = row.left; x < row.right; ++x) {
      const float here =
          alpha(a) + per_x * (static_cast<float>(x) + 0.5F - a.pos.x) + per_y * (centre - a.pos.y);
      pixels[x] = blend(pixels[x], a.col, std::clamp(static_cast<int>(here), 0, 255));
    }
  }
}

/// Whether six indices are the two triangles that `ImDrawList::PrimRect` makes.
bool is_rectangle(const ImDrawIdx* index, const ImDrawVert* vertices) {
  if (index[3] != index[0] || index[4] != index[2]) return false;
  const std::array<ImDrawVert, 4> v{vertices[index[0]], vertices[index[1]], vertices[index[2]],
                                    vertices[index[5]]};
  return v[0].pos.y == v[1].pos.y && v[1].pos.x == v[2].pos.x && v[2].pos.y == v[3].pos.y &&
         v[3].pos.x == v[0].pos.x && v[0].pos.x < v[2].pos.x && v[0].pos.y < v[2].pos.y &&
         v[0].col == v[1].col && v[0].col == v[2].col && v[0].col == v[3].col;
}

void draw_command(const ImDrawList& list, const ImDrawCmd& command, Bitmap& target) {
  const ImVec4 edges = command.ClipRect;
  const PixelBox clip =
      PixelBox{0, 0, target.width, target.height}.within({edges.x, edges.y}, {edges.z, edges.w});
  const ImDrawVert* vertices = list.VtxBuffer.Data + command.VtxOffset;
  const ImDrawIdx* index = list.IdxBuffer.Data + command.IdxOffset;
  for (const ImDrawIdx* end = index + command.ElemCount; index < end; index += 3) {
    const ImDrawVert& a = vertices[index[0]];
    const ImDrawVert& c = vertices[index[2]];
    if (end - index < 6 || !is_rectangle(index, vertices)) {
      triangle(target, clip, a, vertices[index[1]], c);
      continue;
    }
    const PixelBox area = clip.within(a.pos, c.pos);
    if (a.uv.x == c.uv.x) {
      fill_box(target, area, a.col);
    } else {
      copy(target, area, *static_cast<const Bitmap*>(command.GetTexID()), a, c);
    }
    index += 3;
  }
}

}  // namespace

void rasterise(const ImDrawData& frame, Bitmap& target) {
  for (int i = 0; i < frame.CmdListsCount; ++i) {
    const ImDrawList& list = *frame.CmdLists[i];
    for (const ImDrawCmd& command : list.CmdBuffer) draw_command(list, command, target);
  }
}

}  // namespace tessera::viewer
