"""Pages from an image file, by OCR."""

from pathlib import Path

from PIL import Image, ImageOps

from ner_core.errors import InputError
from ner_core.invoices.document import Page
from ner_core.invoices.readers import limits, ocr

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp")
_FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")


def read_image_pages(path: Path) -> list[Page]:
    """Return the page in the image file `path`, or one for each frame of a TIFF. Boxes are in pixels."""
    pages = []
    try:
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as image:
            # Only a TIFF's frames are pages: a phone's JPEG may have a preview as a second frame.
            page_count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
            limits.check_limit(page_count, limits.MAX_PAGES, "pages")
            for index in range(page_count):
                image.seek(index)
                pages.append(_read_frame(image))
    except Image.DecompressionBombError:
        raise InputError(f"the file has over {limits.MAX_PIXELS:,} pixels; save a smaller copy") from None
    except InputError, PermissionError:
        raise
    except OSError, SyntaxError, ValueError, EOFError:
        raise InputError("the file is damaged or is not an image; get a new copy") from None
    return pages


def _read_frame(image: Image.Image) -> Page:
    limits.check_limit(image.width * image.height, limits.MAX_PIXELS, "pixels")
    frame = ImageOps.exif_transpose(image).convert("RGBA")
    original_width = frame.width
    frame.thumbnail((ocr.LONG_SIDE_PIXELS, ocr.LONG_SIDE_PIXELS))
    opaque_frame = Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame)
    return ocr.recognize_page(opaque_frame, units_per_pixel=original_width / frame.width)
