"""Paints a captured terminal as a PNG. Needs Debian's fonts-dejavu-core and fonts-noto-cjk."""

from PIL import Image, ImageDraw, ImageFont
from rich.ansi import AnsiDecoder
from rich.cells import cell_len
from rich.console import Console

WIDTH, HEIGHT = 10, 20
_BRAILLE = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


def paint(captured, path):
    fonts = {
        "plain": ImageFont.truetype("DejaVuSansMono.ttf", 16),
        "bold": ImageFont.truetype("DejaVuSansMono-Bold.ttf", 16),
        "wide": ImageFont.truetype("NotoSansCJK-Regular.ttc", 17),
    }
    console, lines = Console(), list(AnsiDecoder().decode(captured))
    lines = [line for line in lines if line]
    image = Image.new(
        "RGB", (max(t.cell_len for t in lines) * WIDTH, len(lines) * HEIGHT), "#121212"
    )
    draw = ImageDraw.Draw(image)
    for row, line in enumerate(lines):
        x, y = 0, row * HEIGHT
        for text, style, _ in line.render(console):
            style = style or console.get_style("none")
            ink = style.color.get_truecolor().hex if style.color else "#dddddd"
            paper = style.bgcolor.get_truecolor().hex if style.bgcolor else "#121212"
            ink, paper = (paper, ink) if style.reverse else (ink, paper)
            for character in text:
                width = cell_len(character) * WIDTH
                draw.rectangle((x, y, x + max(width - 1, 0), y + HEIGHT - 1), paper)
                font = fonts["wide" if width > WIDTH else "bold" if style.bold else "plain"]
                _glyph(draw, character, x, y, ink, font)
                x += width
    image.quantize(256, dither=Image.Dither.NONE).save(path, optimize=True)


def _glyph(draw, character, x, y, ink, font):
    code = ord(character)
    if 0x2800 <= code <= 0x28FF:
        for bit, (across, down) in enumerate(_BRAILLE):
            if code >> bit & 1:
                left, top = x + 1 + across * 5, y + 1 + down * 5
                draw.rectangle((left, top, left + 2, top + 2), ink)
    elif 0x2588 <= code <= 0x258F:
        draw.rectangle((x, y + 2, x + (0x2590 - code) * WIDTH // 8 - 1, y + HEIGHT - 3), ink)
    else:
        draw.text((x, y + 15), character, ink, font, anchor="ls")
