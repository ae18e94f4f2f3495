"""Language codes, the names that prompts call them by, and cloze answer labels."""

import re
import unicodedata
from typing import NamedTuple


class _Language(NamedTuple):
    english: str
    endonym: str
    answer: str


_LANGUAGES = {
    "af": _Language("Afrikaans", "Afrikaans", "Antwoord"),
    "am": _Language("Amharic", "አማርኛ", "መልስ"),
    "ar": _Language("Arabic", "العربية", "الإجابة"),
    "az": _Language("Azerbaijani", "Azərbaycanca", "Cavab"),
    "be": _Language("Belarusian", "Беларуская", "Адказ"),
    "bg": _Language("Bulgarian", "Български", "Отговор"),
    "bn": _Language("Bengali", "বাংলা", "উত্তর"),
    "ca": _Language("Catalan", "Català", "Resposta"),
    "cs": _Language("Czech", "Čeština", "Odpověď"),
    "cy": _Language("Welsh", "Cymraeg", "Ateb"),
    "da": _Language("Danish", "Dansk", "Svar"),
    "de": _Language("German", "Deutsch", "Antwort"),
    "el": _Language("Greek", "Ελληνικά", "Απάντηση"),
    "en": _Language("English", "English", "Answer"),
    "eo": _Language("Esperanto", "Esperanto", "Respondo"),
    "es": _Language("Spanish", "Español", "Respuesta"),
    "et": _Language("Estonian", "Eesti", "Vastus"),
    "eu": _Language("Basque", "Euskara", "Erantzuna"),
    "fa": _Language("Persian", "فارسی", "پاسخ"),
    "fi": _Language("Finnish", "Suomi", "Vastaus"),
    "fr": _Language("French", "Français", "Réponse"),
    "ga": _Language("Irish", "Gaeilge", "Freagra"),
    "gl": _Language("Galician", "Galego", "Resposta"),
    "gu": _Language("Gujarati", "ગુજરાતી", "જવાબ"),
    "he": _Language("Hebrew", "עברית", "תשובה"),
    "hi": _Language("Hindi", "हिन्दी", "उत्तर"),
    "hr": _Language("Croatian", "Hrvatski", "Odgovor"),
    "hu": _Language("Hungarian", "Magyar", "Válasz"),
    "hy": _Language("Armenian", "Հայերեն", "Պատասխան"),
    "id": _Language("Indonesian", "Bahasa Indonesia", "Jawaban"),
    "is": _Language("Icelandic", "Íslenska", "Svar"),
    "it": _Language("Italian", "Italiano", "Risposta"),
    "ja": _Language("Japanese", "日本語", "答え"),
    "ka": _Language("Georgian", "ქართული", "პასუხი"),
    "kk": _Language("Kazakh", "Қазақша", "Жауап"),
    "kn": _Language("Kannada", "ಕನ್ನಡ", "ಉತ್ತರ"),
    "ko": _Language("Korean", "한국어", "정답"),
    "la": _Language("Latin", "Latina", "Responsum"),
    "lt": _Language("Lithuanian", "Lietuvių", "Atsakymas"),
    "lv": _Language("Latvian", "Latviešu", "Atbilde"),
    "ml": _Language("Malayalam", "മലയാളം", "ഉത്തരം"),
    "mn": _Language("Mongolian", "Монгол", "Хариулт"),
    "mr": _Language("Marathi", "मराठी", "उत्तर"),
    "ms": _Language("Malay", "Bahasa Melayu", "Jawapan"),
    "ne": _Language("Nepali", "नेपाली", "उत्तर"),
    "nl": _Language("Dutch", "Nederlands", "Antwoord"),
    "no": _Language("Norwegian", "Norsk", "Svar"),
    "pa": _Language("Punjabi", "ਪੰਜਾਬੀ", "ਜਵਾਬ"),
    "pl": _Language("Polish", "Polski", "Odpowiedź"),
    "pt": _Language("Portuguese", "Português", "Resposta"),
    "ro": _Language("Romanian", "Română", "Răspuns"),
    "ru": _Language("Russian", "Русский", "Ответ"),
    "sk": _Language("Slovak", "Slovenčina", "Odpoveď"),
    "sl": _Language("Slovenian", "Slovenščina", "Odgovor"),
    "sq": _Language("Albanian", "Shqip", "Përgjigje"),
    "sr": _Language("Serbian", "Српски", "Одговор"),
    "sv": _Language("Swedish", "Svenska", "Svar"),
    "sw": _Language("Swahili", "Kiswahili", "Jibu"),
    "ta": _Language("Tamil", "தமிழ்", "பதில்"),
    "te": _Language("Telugu", "తెలుగు", "సమాధానం"),
    "th": _Language("Thai", "ไทย", "คำตอบ"),
    "tl": _Language("Tagalog", "Tagalog", "Sagot"),
    "tr": _Language("Turkish", "Türkçe", "Cevap"),
    "uk": _Language("Ukrainian", "Українська", "Відповідь"),
    "ur": _Language("Urdu", "اردو", "جواب"),
    "uz": _Language("Uzbek", "Oʻzbekcha", "Javob"),
    "vi": _Language("Vietnamese", "Tiếng Việt", "Trả lời"),
    "yue": _Language("Cantonese", "粵語", "答案"),
    "zh": _Language("Chinese", "中文", "答案"),
}
_OTHER_NAMES = {
    "en": ("eng", "anglais", "英語", "英语"),
    "fr": ("fra", "フランス語", "法语"),
    "ja": ("jp", "jpn", "japonais", "日语"),
    "zh": ("cn", "zho", "chinois", "Mandarin", "中国語", "汉语"),
    "de": ("deu", "allemand", "ドイツ語", "德语"),
}
# A script or region after the code, as in zh-Hant or pt_BR.
_TAGGED_CODE = re.compile(r"([a-z]{2,3})[-_]([a-z]{2}|hans|hant|latn|cyrl|arab)")
_UNSPACED = {"ja", "yue", "zh"}

ANSWER_LABELS = frozenset(language.answer for language in _LANGUAGES.values())


def _plain(text: str) -> str:
    """Drop case, accents and outer spaces, so that `francais` finds `Français`."""
    letters = unicodedata.normalize("NFKD", text.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


_CODES = {
    _plain(name): code
    for code, language in _LANGUAGES.items()
    for name in (code, language.english, language.endonym, *_OTHER_NAMES.get(code, ()))
}


def _base(code: str) -> str:
    return code.partition("-")[0]


def language_code(text: str) -> str | None:
    """The code for a known language's code or name, in any case."""
    name = _plain(text)
    tagged = _TAGGED_CODE.fullmatch(name)
    if tagged and tagged[1] in _LANGUAGES:
        return f"{tagged[1]}-{tagged[2]}"
    return _CODES.get(name)


def list_code(name: str) -> str:
    """A language as it was typed, such as `JA` or `Japanese`, as word lists key it."""
    return language_code(name) or name.strip().lower()


def list_codes(names: str) -> tuple[str, ...]:
    """Of languages that are typed with commas or spaces between them."""
    whole = (name for name in re.split("[,，、;；]", names) if name.strip())
    apart = (part for name in whole for part in ([name] if language_code(name) else name.split()))
    return tuple(map(list_code, apart))


def language_name(code: str) -> str:
    """What the language calls itself, as prompts do. An unknown code is its own name."""
    language = _LANGUAGES.get(_base(code))
    return language.endonym if language else code


def english_name(code: str) -> str:
    """The language's name in English. An unknown code is its own name."""
    language = _LANGUAGES.get(_base(code))
    if language is None:
        return code
    return language.english if code in _LANGUAGES else f"{language.english} ({code})"


def answer_label(code: str) -> str:
    """The label before a cloze answer, colon included. English for an unknown code."""
    return f"{_LANGUAGES.get(_base(code), _LANGUAGES['en']).answer}:"


def uses_spaces(code: str) -> bool:
    """Whether the language puts spaces between words and sentences."""
    return _base(code) not in _UNSPACED
