"""Every key. The footer, the help, the palette and the config file all go by these."""

from collections.abc import Mapping

from textual.binding import Binding

from thinkin.data.errors import InputError
from thinkin.data.folders import config_file


def _key(name: str, keys: str, purpose: str, footer: str = "", action: str = "") -> Binding:
    # Priority keeps keys in order: over a slow link, text can arrive right behind its `e`.
    return Binding(
        keys, action or name, footer, show=bool(footer), priority=True, id=name, tooltip=purpose
    )


def _move(name: str, keys: str, purpose: str, across: int, down: int) -> Binding:
    return _key(name, keys, purpose, action=f"move({across}, {down})")


FAR = 1 << 30
PAGE = 10

MOVEMENT = [
    _move("left", "left,h", "Move left", -1, 0),
    _move("right", "right,l", "Move right", 1, 0),
    _move("up", "up,k", "Move up", 0, -1),
    _move("down", "down,j", "Move down", 0, 1),
    _move("page_left", "shift+left,H", "Move ten to the left", -PAGE, 0),
    _move("page_right", "shift+right,L", "Move ten to the right", PAGE, 0),
    _move("page_up", "pageup", "Move ten up", 0, -PAGE),
    _move("page_down", "pagedown", "Move ten down", 0, PAGE),
    _move("first", "home,0", "Go to the far left", -FAR, 0),
    _move("last", "end,dollar_sign", "Go to the far right", FAR, 0),
    _move("top", "g", "Go to the top", 0, -FAR),
    _move("bottom", "G", "Go to the bottom", 0, FAR),
]

EVERYWHERE = [
    _key("lens", "1", "Lens tab", action="tab('lens')"),
    _key("compare", "2", "Compare tab", action="tab('compare')"),
    _key("study", "3", "Study tab", action="tab('study')"),
    _key("prompts", "4", "Prompts tab", action="tab('prompts')"),
    _key(
        "result", "5", "Result tab, for a saved result that suits no other", action="tab('result')"
    ),
    _key("models", "m", "Choose the tab's models", "models"),
    _key("save", "s", "Save or export what the tab shows", "save"),
    _key("copy", "y", "Copy what the tab shows, through the terminal"),
    _key("zoom", "z", "Show one pane at full size"),
    _key("retry", "r", "Try again, reconnect, or load a saved result's model"),
    _key("download", "d", "Agree to the large downloads on screen"),
    _key("escape", "escape", "Leave the editor or a list; cancel work, even a load"),
    _key("theme", "D", "Switch between the dark and the light theme"),
    _key("ramp", "B", "Switch to or from the colour-blind-safe ramp"),
    _key("help", "question_mark,f1", "Help", "help"),
    _key("quit", "q", "Quit", "quit", action="app.quit"),
]

PROMPT = [
    _key("edit", "e", "Edit the prompt", "edit"),
    _key("external_editor", "E", "Edit the prompt in $EDITOR"),
    _key("words", "w", "Track words", "words"),
    _key("next_prompt", "right_square_bracket", "Next prompt", "next", "step(1)"),
    _key("previous_prompt", "left_square_bracket", "Previous prompt", action="step(-1)"),
    _key("bookmark", "b", "Bookmark the prompt, with a note"),
    _key("chat", "t", "Switch the model's chat template on or off"),
]

LENS = [
    _key("colour", "c", "Colour by another measure, or by language", "colour"),
    _key("next_token", "J", "Select the next token in the inspector", action="select(1)"),
    _key("previous_token", "K", "Select the previous token in the inspector", action="select(-1)"),
    _key("pin", "p", "Pin or unpin the selected token", "pin"),
    _key("clear_pins", "P", "Unpin every token"),
    _key("find", "slash", "Find a token anywhere in the grid", "find"),
    _key("next_match", "n", "Next match", action="match(1)"),
    _key("previous_match", "N", "Previous match", action="match(-1)"),
    _key("settle", "f", "Jump to the layer where the prediction settles"),
    _key("layer_range", "R", "Show a range of layers"),
    _key("overview", "o", "Colour-only overview"),
    _key("wider", "plus,equals_sign", "Wider cells", action="widen(2)"),
    _key("narrower", "minus", "Narrower cells", action="widen(-2)"),
    _key("beside", "v", "Put a second model's heatmap beside this one, or close it"),
    _key("other_heatmap", "tab", "Inspect the other heatmap"),
]

BEYOND = [
    _key("generate", "space", "Generate one token"),
    _key("stream", "greater_than_sign", "Generate until stopped"),
    _key("take", "a", "Continue from this position with the selected token"),
    _key("undo", "u", "Undo a generated token"),
    _key("sublayers", "A", "Read after attention too, and show what it adds to a pin"),
    _key("tuned_lens", "T", "Read through another lens, or return to the logit lens"),
    _key("fit", "F", "Train a tuned lens on a text file"),
    _key("shift", "X", "Intervene, as by a shift toward another language, or stop"),
]

COMPARE = [
    _key("open", "enter", "Open the selected model in the Lens tab", "open"),
    _key("axis", "x", "Draw by relative depth or by layer", "axis"),
]

STUDY = [
    _key("set_up", "e", "Set up and run a study", "set up"),
    _key("open", "enter", "From a curve to its items, and from an item to its heatmap", "open"),
    _key("chart", "c", "Chart the words, the entropy or a paired difference", "chart"),
    _key("only_correct", "f", "Count only the items that the model gets right", "filter"),
    _key("band", "i", "Gaussian or bootstrap intervals"),
    _key("order", "o", "Order the items by the next language"),
]

PROMPTS = [
    _key("open", "enter", "Open the prompt", "open"),
    _key("find", "slash", "Search", "search"),
    _key("add_file", "o", "Add a file of prompts", "file"),
    _key("bookmark", "b", "Bookmark the prompt, with a note", "bookmark"),
    _key("remove", "delete,x", "Remove the bookmark, or take the file off the list"),
]

SECTIONS = {
    "Everywhere": EVERYWHERE,
    "Moving": MOVEMENT,
    "The prompt, in Lens and Compare": PROMPT,
    "Lens": LENS,
    "Lens: beyond the paper": BEYOND,
    "Compare": COMPARE,
    "Study": STUDY,
    "Prompts": PROMPTS,
}

_BY_NAME = {binding.id: binding for section in SECTIONS.values() for binding in section}


def check_keymap(keymap: Mapping[str, str]) -> None:
    for name, keys in keymap.items():
        if name not in _BY_NAME or not all(key.strip() for key in keys.split(",")):
            raise InputError(
                f"{config_file()}: {name} = {keys!r} under [keys] is not an action and its keys. "
                f"The actions are {', '.join(map(str, _BY_NAME))}."
            )


def keys_for(name: str, keymap: Mapping[str, str]) -> list[str]:
    """As people write them: `?`, `ctrl+p`, `←`."""
    from textual.keys import format_key

    keys = (key.strip() for key in keymap.get(name, _BY_NAME[name].key).split(","))
    spelled = {"enter": "enter", "pageup": "pgup", "pagedown": "pgdn"}
    return [
        "+".join(spelled.get(part) or format_key(part) for part in key.split("+") if part) or key
        for key in keys
    ]
