"""`--backbone`: frozen features of a pretrained model, in place of a codec. It needs the extra `backbone`."""
