"""The stage that lets a method for columns work on pictures: codes on the way in, and sheets on the way out."""
